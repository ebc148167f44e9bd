package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/redweir/redweir"
	"github.com/redweir/redweir/limit/httplimit"
	"github.com/redweir/redweir/stock"
)

const (
	keyHeader = "X-API-Key"
	maxBody   = 16 << 10
)

var errNoKey = errors.New("the request has no " + keyHeader + " header")

// orderReply is an order as its buyer sees it.
type orderReply struct {
	invoice
	State stock.State      `json:"state"`
	Items map[string]int64 `json:"items"`
}

func (s *shop) api() (http.Handler, error) {
	byAddress, byKey, err := s.limits()
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /products", endpoint(func(r *http.Request) (catalogue, error) { return s.catalogue(r.Context()) }))
	mux.Handle("PUT /orders/{id}", byKey(onOrder(s.place)))
	mux.Handle("GET /orders/{id}", byKey(onOrder(s.find)))
	mux.Handle("DELETE /orders/{id}", byKey(onOrder(s.cancel)))
	mux.Handle("POST /orders/{id}/payment", byKey(onOrder(s.pay)))
	return http.MaxBytesHandler(byAddress(mux), maxBody), nil
}

// onOrder serves a call on the order that a request names.
func onOrder(call func(context.Context, stock.Order) (stock.Record, error)) http.Handler {
	return endpoint(func(r *http.Request) (orderReply, error) {
		order, err := readOrder(r)
		if err != nil {
			return orderReply{}, err
		}
		rec, err := call(r.Context(), order)
		if err != nil {
			return orderReply{}, err
		}
		inv, err := invoiceOf(rec.Order)
		return orderReply{inv, rec.State, rec.Items}, err
	})
}

// readOrder takes the API key's hash for the buyer, so that no key is stored.
// Each buyer has ids of their own, and cannot reach another's orders.
func readOrder(r *http.Request) (stock.Order, error) {
	key := r.Header.Get(keyHeader)
	if key == "" {
		return stock.Order{}, errNoKey
	}
	buyer := httplimit.SecretKey(key)
	order := stock.Order{ID: buyer + "/" + r.PathValue("id"), Buyer: buyer}
	if r.Method == http.MethodPut {
		if err := json.NewDecoder(r.Body).Decode(&order.Items); err != nil {
			return order, fmt.Errorf("%w: the body must map products to quantities: %w", redweir.ErrInvalid, err)
		}
	}
	return order, nil
}

// endpoint sends what serve returns as JSON.
func endpoint[T any](serve func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		reply, err := serve(r)
		if err == nil {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(reply) // fails only if the client has gone
		} else if status := statusOf(err); status < http.StatusInternalServerError {
			http.Error(w, err.Error(), status)
		} else {
			slog.Error("cannot serve a request", "route", r.Pattern, "error", err)
			http.Error(w, "the outcome is unknown: repeat the request", status)
		}
	}
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, redweir.ErrOutcomeUnknown): // first, since it matches its cause too
		return http.StatusServiceUnavailable
	case errors.Is(err, errNoKey):
		return http.StatusUnauthorized
	case errors.Is(err, redweir.ErrInvalid), errors.Is(err, stock.ErrUnknownItem):
		return http.StatusBadRequest
	case errors.Is(err, stock.ErrNoOrder):
		return http.StatusNotFound
	case errors.Is(err, stock.ErrExpired), errors.Is(err, stock.ErrCancelled), errors.Is(err, stock.ErrRefunded):
		return http.StatusGone
	case errors.Is(err, stock.ErrSoldOut), errors.Is(err, stock.ErrBuyerLimit), errors.Is(err, stock.ErrNotOpen),
		errors.Is(err, stock.ErrClosed), errors.Is(err, stock.ErrConflict), errors.Is(err, stock.ErrSold):
		return http.StatusConflict
	default:
		return http.StatusServiceUnavailable
	}
}
