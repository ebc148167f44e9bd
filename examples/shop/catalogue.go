package main

// catalogue has the products by name.
type catalogue map[string]product

type product struct {
	Cents int64 `json:"cents"`
	// Units is how many the sale starts with.
	Units int64 `json:"units"`
}

func (c catalogue) units() map[string]int64 {
	units := make(map[string]int64, len(c))
	for name, p := range c {
		units[name] = p.Units
	}
	return units
}

// price leaves unknown items and absurd quantities for the sale to refuse.
func (c catalogue) price(items map[string]int64) (cents int64) {
	for name, quantity := range items {
		cents += c[name].Cents * quantity
	}
	return cents
}
