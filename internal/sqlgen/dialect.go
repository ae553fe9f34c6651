package sqlgen

import (
	"maps"
	"strings"
)

// Form names an operation. A dialect spells it as text in which {0}, {1} and so on stand for the operands.
type Form string

// The forms that every engine spells alike.
const (
	IsNull    Form = "is null"
	IsNotNull Form = "is not null"
	Differs   Form = "differs"
	Negate    Form = "negate"
	// Widen makes a whole number 64 bits wide, so that sums and products of two do not overflow.
	Widen Form = "widen"
	// Descending is a sort key. Every engine puts NULL last when ascending.
	Descending Form = "descending"
	// Like takes a text and a pattern in which "!" escapes.
	Like Form = "like"
	// Extract takes the keyword of a date part, and a time.
	Extract Form = "extract"
	// Local takes a zoned timestamp and a zone, and gives the wall-clock time there.
	Local Form = "local"
	// JoinTexts takes two texts, and puts a colon between them.
	JoinTexts Form = "join texts"

	not    Form = "not"
	isTrue Form = "is true"
	cast   Form = "cast"
)

// The aggregate functions. A percentile takes a fraction as a further operand.
const (
	Sum           Form = "SUM"
	Count         Form = "COUNT"
	Min           Form = "MIN"
	Max           Form = "MAX"
	AnyTrue       Form = "bool_or"
	CountDistinct Form = "count distinct"
	StdDev        Form = "standard deviation"
	Continuous    Form = "continuous percentile"
	Discrete      Form = "discrete percentile"
	Approximate   Form = "approximate percentile"
)

// The forms that engines spell differently. A unit is a keyword from millisecond to year.
const (
	// Truncate takes a unit and a time, and gives the start of its period, with no zone.
	Truncate Form = "truncate"
	// Add takes a time, a sign, a count and a unit, all but the first as keywords.
	Add Form = "add"
	// AddDays takes a time and a count of days.
	AddDays Form = "add days"
	// DaysBetween and SecondsBetween take two times, the earlier first.
	DaysBetween    Form = "days between"
	SecondsBetween Form = "seconds between"
	// DayOfWeek is 1 for Monday.
	DayOfWeek Form = "day of week"
	DayOfYear Form = "day of year"
	// Zoned takes a wall-clock time and a zone, and gives the instant.
	Zoned Form = "zoned"
	// Series takes two timestamps, a count and a unit. It is a FROM item with the one column series.moment.
	Series Form = "series"
	// Divisor wraps the right side of "/", so that the division neither truncates nor fails on zero.
	Divisor Form = "divisor"
	// Same is an equality under which two NULLs match, fit for a FULL JOIN.
	Same Form = "same"
	// ByBytes makes a text sort and compare by its bytes.
	ByBytes Form = "by bytes"
	// Unusual is true for text that has a character outside printable ASCII, or more than 200 characters.
	Unusual Form = "unusual"
	// Round takes a number and a count of decimal places, and rounds halves away from zero.
	Round Form = "round"
	// SplitPart takes a text, a separator and a place. Past the last part it gives empty text.
	SplitPart Form = "split part"
	// Bound takes a date that a time is compared with.
	Bound Form = "bound"
	// Hash reads the first 32 bits of a text's MD5 digest as a whole number.
	Hash Form = "hash"

	// nestedDivisor is Divisor for an operand that itself divides.
	nestedDivisor Form = "nested divisor"
)

// Dialect is how one engine spells SQL.
type Dialect struct {
	Name string
	Lexical
	forms map[Form]string
	// untypedDays writes a Bound as bare text, which takes the type of the time that it is compared with.
	untypedDays bool
	// NoCollation is a query that gives 1 when all the tables' text is equal only by its bytes, and else 0.
	// It is empty where that always holds.
	NoCollation string
}

// conditionForms are those whose text is not a single operand.
var conditionForms = map[Form]Precedence{
	IsNull: comparison, IsNotNull: comparison, Differs: comparison, Like: comparison, Same: comparison, not: negation,
}

// withStandard adds the spellings that an engine shares with the others.
func withStandard(own map[Form]string) map[Form]string {
	forms := map[Form]string{
		IsNull: "{0} IS NULL", IsNotNull: "{0} IS NOT NULL", Differs: "{0} IS DISTINCT FROM {1}",
		Negate: "(-{0})", Widen: "CAST({0} AS BIGINT)",
		Descending: "{0} DESC NULLS LAST", Like: "{0} LIKE {1} ESCAPE '!'",
		Extract: "EXTRACT({0} FROM {1})", Local: "({0} AT TIME ZONE {1})", Zoned: "({0} AT TIME ZONE {1})",
		not: "NOT {0}", isTrue: "COALESCE({0}, FALSE)", cast: "CAST({0} AS {1})",
		CountDistinct: "COUNT(DISTINCT {0})", StdDev: "stddev_samp({0})",
		Same: "{0} IS NOT DISTINCT FROM {1}", ByBytes: "{0}", Bound: "{0}",
		Round: "round({0}, {1})", SplitPart: "split_part({0}, {1}, {2})", JoinTexts: "concat({0}, ':', {1})",
	}
	maps.Copy(forms, own)
	return forms
}

// Format gives the spelling of a form that has one operand, as a format for fmt.Sprintf.
func (d *Dialect) Format(form Form) string { return strings.ReplaceAll(d.forms[form], "{0}", "%s") }
