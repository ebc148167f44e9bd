package stock

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/redweir/redweir/internal/errs"
	"github.com/redweir/redweir/internal/keys"
)

// The limits keep every script short and its arithmetic exact.
const (
	// MaxQuantity bounds a quantity, a cap, and all that an item is stocked with.
	MaxQuantity int64 = 1_000_000_000_000
	// MaxItems bounds the items of a sale.
	MaxItems = 1000
	// MaxOrderItems bounds the different items of one order.
	MaxOrderItems = 100
	// MaxNote bounds the bytes of [Order.Note].
	MaxNote = 1024
	// MinRetention is the shortest [Config.Retention]. An order's record must
	// outlast every resend of the call that placed it.
	MinRetention = 5 * time.Minute
	// MaxDuration bounds a reservation and [Config.Retention]: ten years.
	MaxDuration = 3653 * 24 * time.Hour
)

// Config describes a sale. Only Items is required.
type Config struct {
	// Items gives each item's units at the start.
	Items map[string]int64
	// PerBuyer caps the units that one buyer has reserved or bought, over all
	// items. Zero means no cap.
	PerBuyer int64
	// PerItem caps, for the items that it names, one buyer's units of that item.
	PerItem map[string]int64
	// Opens and Closes bound when orders are accepted, on the server's clock.
	// The zero time means no bound. Every instance must give the same times, so
	// do not derive them from time.Now.
	Opens, Closes time.Time
	// Retention removes an order this long after it was sold, cancelled, refunded
	// or expired. Totals and caps stay, but the order can no longer be refunded,
	// and its id counts as new. Zero keeps orders until the sale is deleted.
	Retention time.Duration
	// Events keeps every change to an order until [Sale.Consume] or [Sale.Drain]
	// has delivered it.
	Events bool
}

// Validate returns the [redweir.ErrInvalid] that [Sale.Create] would, or nil.
func (c Config) Validate() error {
	if err := checkItems(c.Items, MaxItems); err != nil {
		return err
	}
	for item, limit := range c.PerItem {
		if _, ok := c.Items[item]; !ok {
			return errs.Invalid("PerItem names %.200q, which is not in Items", item)
		}
		if limit < 0 || limit > MaxQuantity {
			return errs.Invalid("cap %d on item %.200q is not between 0 and %d", limit, item, MaxQuantity)
		}
	}
	for _, t := range []time.Time{c.Opens, c.Closes} {
		if year := t.UTC().Year(); !t.IsZero() && (year < 1971 || year > 2200) {
			return errs.Invalid("opening or closing time %v is not in the years 1971 to 2200", t)
		}
	}
	switch {
	case c.PerBuyer < 0 || c.PerBuyer > MaxQuantity:
		return errs.Invalid("cap per buyer %d is not between 0 and %d", c.PerBuyer, MaxQuantity)
	case !c.Closes.IsZero() && !c.Closes.After(c.Opens):
		return errs.Invalid("closing time %v is not after opening time %v", c.Closes, c.Opens)
	case c.Retention != 0 && (c.Retention < MinRetention || c.Retention > MaxDuration):
		return errs.Invalid("retention %v is not between %v and %v", c.Retention, MinRetention, MaxDuration)
	}
	return nil
}

func checkItems(items map[string]int64, most int) error {
	if len(items) == 0 || len(items) > most {
		return errs.Invalid("there are %d items; there must be 1 to %d", len(items), most)
	}
	for item, quantity := range items {
		if err := keys.CheckName("item name", item); err != nil {
			return err
		}
		if quantity < 1 || quantity > MaxQuantity {
			return errs.Invalid("quantity %d of item %.200q is not between 1 and %d", quantity, item, MaxQuantity)
		}
	}
	return nil
}

// encode gives the form that create.lua describes. Equal configs give equal text.
func (c Config) encode() string {
	events := 0
	if c.Events {
		events = 1
	}
	var items []string
	for _, item := range slices.Sorted(maps.Keys(c.Items)) {
		items = append(items, fmt.Sprintf("%s %d %d", escape(item), c.Items[item], c.PerItem[item]))
	}
	return fmt.Sprintf("%d %d %d %d %d|%s", c.PerBuyer, encodeTime(c.Opens), encodeTime(c.Closes),
		c.Retention.Microseconds(), events, strings.Join(items, " "))
}

func decodeConfig(text string) (Config, error) {
	d := decoder{rest: text}
	c := Config{Items: map[string]int64{}, PerBuyer: d.int(), Opens: d.time(), Closes: d.time()}
	c.Retention, c.Events = time.Duration(d.int())*time.Microsecond, d.int() == 1
	for d.more() {
		item, units, limit := d.text(), d.int(), d.int()
		c.Items[item] = units
		if limit > 0 {
			if c.PerItem == nil {
				c.PerItem = map[string]int64{}
			}
			c.PerItem[item] = limit
		}
	}
	return c, d.finish("the config")
}
