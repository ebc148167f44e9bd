package main

import (
	"fmt"

	"github.com/redweir/redweir/stock"
)

// invoice is what is fixed as an order is accepted. It travels in the order's note.
type invoice struct {
	Number int64 `json:"number"`
	Cents  int64 `json:"cents"`
}

func (i invoice) note() string { return fmt.Sprint(i.Number, i.Cents) }

func invoiceOf(order stock.Order) (i invoice, err error) {
	if _, err := fmt.Sscan(order.Note, &i.Number, &i.Cents); err != nil {
		return i, fmt.Errorf("read the invoice of order %q: %w", order.ID, err)
	}
	return i, nil
}
