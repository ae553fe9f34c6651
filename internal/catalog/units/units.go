// Package units knows the units of measure that product catalogs commonly use.
//
// A kind is what a unit measures, such as length. Units of one kind convert, through that kind's base unit.
package units

import (
	"strconv"
	"strings"
	"sync"

	"golang.org/x/text/unicode/norm"
)

// Unit is a unit of measure. The zero Unit is none.
type Unit struct {
	// Kind is the symbol of the base unit.
	Kind           string
	factor, offset float64
}

// symbols are in lower case. Letters that more often end a model's name, such as s and t, are left out.
var symbols = sync.OnceValue(func() map[string]Unit {
	known := map[string]Unit{}
	for kind, factors := range map[string]map[string]float64{
		"m": {
			"μm um micron microns": 1e-6, "mm millimeter millimeters millimetre millimetres": 1e-3,
			"cm centimeter centimeters centimetre centimetres": 1e-2, "m meter meters metre metres": 1, "km": 1e3,
			`in inch inches " zoll`: 0.0254, "ft foot feet": 0.3048, "yd yard yards": 0.9144,
		},
		"kg": {
			"mg": 1e-6, "g gram grams": 1e-3, "kg kilo kilos kilogram kilograms": 1,
			"oz ounce ounces": 0.028349523125, "lb lbs pound pounds": 0.45359237,
		},
		"l":   {"ml": 1e-3, "cl": 1e-2, "l liter liters litre litres": 1},
		"v":   {"mv": 1e-3, "v volt volts vdc vac": 1, "kv": 1e3},
		"a":   {"ma": 1e-3, "a amp amps ampere amperes": 1},
		"w":   {"mw": 1e-3, "w watt watts": 1, "kw kilowatt kilowatts": 1e3},
		"ah":  {"mah": 1e-3, "ah": 1},
		"wh":  {"wh": 1, "kwh": 1e3},
		"hz":  {"hz hertz": 1, "khz": 1e3, "mhz": 1e6, "ghz": 1e9},
		"ohm": {"ω ohm ohms": 1, "kω kohm": 1e3},
		"pa":  {"pa": 1, "hpa mbar": 1e2, "kpa": 1e3, "bar": 1e5, "mpa": 1e6, "psi": 6894.757293168},
		"mb":  {"kb": 1e-3, "mb megabyte megabytes": 1, "gb gigabyte gigabytes": 1e3, "tb terabyte terabytes": 1e6},
		"bps": {"kbps": 1e3, "mbps": 1e6, "gbps": 1e9},
		"sec": {"ms": 1e-3, "sec second seconds": 1, "min minute minutes": 60, "h hr hrs hour hours": 3600},
		"°c":  {"°c celsius": 1},
		"mp":  {"mp megapixel megapixels": 1},
	} {
		for names, factor := range factors {
			for name := range strings.FieldsSeq(names) {
				known[name] = Unit{Kind: kind, factor: factor}
			}
		}
	}
	known["°f"] = Unit{"°c", 5.0 / 9, -32}
	known["fahrenheit"] = known["°f"]
	return known
})

// Folded returns the unit of a symbol or name that is already in lower case.
func Folded(symbol string) (Unit, bool) {
	u, ok := symbols()[symbol]
	return u, ok
}

// Find returns a unit as a seller writes it, such as "mm", "V DC" or "°C".
func Find(written string) (Unit, bool) {
	symbol := strings.TrimSuffix(strings.ReplaceAll(norm.NFKC.String(written), " ", ""), ".")
	u, ok := Folded(strings.ToLower(symbol))
	if symbol == "MW" || symbol == "MV" { // only the capital tells mega from milli
		u.factor = 1e6
	}
	return u, ok
}

// InName returns the unit that ends a spec's name, as in "Length (m)", "Length [m]" or length_mm, or else "".
func InName(name string) string {
	name = norm.NFKC.String(name)
	if open := strings.LastIndexAny(name, "(["); open >= 0 {
		return strings.Trim(name[open+1:], ")] ")
	}
	cut := strings.LastIndexAny(name, " _/")
	last := name[cut+1:]
	// Without brackets, "Type A" and "Line in" hold no unit.
	isWord := last == "in" || len(last) == 1 && name[max(cut, 0)] == ' ' && !strings.Contains(name, ",") &&
		!strings.Contains(name, " in ")
	if _, ok := Find(last); !ok || cut < 0 || isWord {
		return ""
	}
	return last
}

// Base returns a value in the base unit of its kind.
func (u Unit) Base(value float64) float64 { return round((value + u.offset) * u.factor) }

// Convert returns a value in another unit of the same kind.
func (u Unit) Convert(value float64, to Unit) float64 {
	if u == to {
		return value
	}
	return round((value+u.offset)*u.factor/to.factor - to.offset)
}

// round drops the noise of floating point, so that 30 cm equals 0.3 m.
func round(value float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'e', 11, 64), 64) // it was just formatted
	return rounded
}
