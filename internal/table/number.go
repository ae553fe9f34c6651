package table

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// convention is one of the two ways to read a number, or a date.
type convention int

// The decimal marks.
const (
	point convention = iota
	comma
)

// number is an exact decimal, as its digits.
type number struct {
	negative        bool
	whole, fraction string
	// unit is the currency or percent sign that came with it.
	unit string
	// plain is true when it was written as SQL writes it.
	plain bool
}

func (n number) String() string {
	text := cmp.Or(strings.TrimLeft(n.whole, "0"), "0")
	if n.fraction != "" {
		text += "." + n.fraction
	}
	if n.negative {
		return "-" + text
	}
	return text
}

// leadingDigits splits text after the digits that start it.
func leadingDigits(text string) (digits, rest string) {
	i := 0
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	return text[:i], text[i:]
}

func isDigits(text string) bool {
	digits, rest := leadingDigits(text)
	return digits != "" && rest == ""
}

// parseNumber reads a number that has the given decimal mark, if any.
func parseNumber(text string, mark convention) (n number, ok bool) {
	rest, negative := strings.CutPrefix(text, "-")
	n.whole, rest = leadingDigits(rest)
	n.negative, n.plain = negative, true
	switch {
	case n.whole != "" && rest == "":
		return n, true
	case n.whole != "" && mark == point && rest[0] == '.' && isDigits(rest[1:]):
		n.fraction = rest[1:]
		return n.withoutNoise(), true
	case len(text) > 80:
		return number{}, false
	case !strings.ContainsFunc(text, unicode.IsDigit):
		return parseAccountingZero(text)
	}
	return parseFormatted(text, mark)
}

func isDash(text string) bool { return text == "-" || text == "\u2013" || text == "\u2014" }

// parseAccountingZero reads a dash beside a currency, as in "$ -" and "- €".
func parseAccountingZero(text string) (n number, ok bool) {
	before, after, found := strings.Cut(text, "-")
	if !found || len(text) > 16 || !n.takeAffixes(before, after) || n.unit == "" || n.unit == "%" || n.negative {
		return number{}, false
	}
	n.whole = "0"
	return n, true
}

// parseFormatted reads a number with a sign, a unit, grouped digits or an exponent.
func parseFormatted(text string, mark convention) (n number, ok bool) {
	text = strings.Map(func(r rune) rune {
		switch r {
		case '\u2212', '\u2013':
			return '-'
		case '\u00a0', '\u202f', '\u2009':
			return ' '
		case '\u2019':
			return '\''
		}
		return r
	}, width.Fold.String(text))
	decimal, group := ".,"[mark:mark+1], ",."[mark:mark+1]
	start := strings.IndexAny(text, "0123456789")
	end := strings.LastIndexAny(text, "0123456789") + 1
	if start < 0 {
		return number{}, false
	}
	if strings.HasSuffix(text[:start], decimal) && !strings.HasSuffix(text[:start], "r.") { // .5, but not Fr.5
		start--
	}
	if !n.takeAffixes(text[:start], text[end:]) {
		return number{}, false
	}
	digits, shift := text[start:end], 0
	if i := strings.IndexAny(digits, "eE"); i >= 0 {
		power, err := strconv.Atoi(digits[i+1:])
		if err != nil || power < -308 || power > 308 || !strings.ContainsAny(digits, decimal+"+-") { // 12E3 is a code
			return number{}, false
		}
		digits, shift = digits[:i], power
	}
	if n.unit == "%" {
		shift -= 2
	}
	whole, fraction, marked := strings.Cut(digits, decimal)
	if n.whole, ok = ungroup(whole, group+" '"); !ok || marked && !isDigits(fraction) {
		return number{}, false
	}
	n.fraction = fraction
	return n.shifted(shift).withoutNoise(), true
}

var currencyWords = strings.Fields(`USD EUR GBP JPY CHF CAD AUD NZD CNY INR SEK NOK DKK PLN CZK HUF BRL MXN ZAR SGD
	HKD KRW TRY AED kr kr. zł Kč Ft Fr. Rs Rs. 円 元`)

// takeAffixes takes the sign and the unit from what stands before and after the digits.
func (n *number) takeAffixes(before, after string) bool {
	around := before + "\x00" + after
	if strings.Contains(before, "(") && strings.Contains(after, ")") {
		around = strings.Replace(strings.Replace(around, "(", "-", 1), ")", "", 1)
	}
	signs := strings.Count(around, "-") + strings.Count(around, "+")
	n.negative = strings.Contains(around, "-")
	n.unit = strings.Trim(around, "+- \x00")
	if signs > 1 || strings.Contains(after, "+") {
		return false
	}
	if slices.Contains(currencyWords, n.unit) { // CAD-100 and CAD100 are codes
		return strings.Contains(around, " ") || n.unit[0] >= 0x80
	}
	symbol := []rune(n.unit)
	if strings.HasSuffix(n.unit, "$") && len(symbol) <= 3 { // US$, R$
		symbol = []rune(strings.TrimLeftFunc(n.unit, unicode.IsUpper))
	}
	return n.unit == "" || n.unit == "%" || len(symbol) == 1 && unicode.Is(unicode.Sc, symbol[0])
}

// ungroup joins digits that one of the marks groups by thousands, or by lakhs as in 12,34,567.
func ungroup(text, marks string) (string, bool) {
	i := strings.IndexAny(text, marks)
	if i < 0 {
		return text, text == "" || isDigits(text)
	}
	groups := strings.Split(text, text[i:i+1])
	size := len(groups[1])
	ok := i >= 1 && i <= size && text[0] != '0' && len(groups[len(groups)-1]) == 3 &&
		(size == 3 || size == 2 && text[i] == ',')
	for _, group := range groups[1 : len(groups)-1] {
		ok = ok && len(group) == size
	}
	digits := strings.Join(groups, "")
	return digits, ok && isDigits(digits)
}

// shifted multiplies by a power of ten.
func (n number) shifted(power int) number {
	if power == 0 {
		return n
	}
	digits, at := n.whole+n.fraction, len(n.whole)+power
	digits = strings.Repeat("0", max(0, -at)) + digits + strings.Repeat("0", max(0, at-len(digits)))
	at = max(0, at)
	n.whole = strings.TrimLeft(digits[:at], "0")
	n.fraction = strings.TrimRight(digits[at:], "0")
	return n
}

// The digits that binary floating point is sure of, and the most that it prints.
const sureDigits, floatDigits = 15, 17

func (n number) significant() int { return len(strings.TrimLeft(n.whole+n.fraction, "0")) }

// withoutNoise reads 19.990000000000002, as programs that use floating point print it, as 19.99.
func (n number) withoutNoise() number {
	const noise = 6
	if len(n.fraction) <= noise || n.significant() <= sureDigits || n.significant() > floatDigits {
		return n
	}
	value, _ := strconv.ParseFloat(n.whole+"."+n.fraction, 64)
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'e', sureDigits-1, 64), 64)
	whole, fraction, _ := strings.Cut(strconv.FormatFloat(value, 'f', -1, 64), ".")
	if len(fraction) <= len(n.fraction)-noise {
		n.whole, n.fraction, n.plain = whole, fraction, false
	}
	return n
}
