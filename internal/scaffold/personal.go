package scaffold

import (
	"regexp"
	"slices"
	"strings"

	"cairn/internal/schema"
)

var (
	emailValue  = regexp.MustCompile(`\w@[\w-]+\.\w`)
	phoneValue  = regexp.MustCompile(`^'?(\+\d[\d ().-]{7,18}|\(\d{2,4}\) ?\d{3,4}[ .-]\d{4}|\d{3}([ .-]\d{3})[ .-]\d{4})$`)
	ipValue     = regexp.MustCompile(`^\d{1,3}(\.\d{1,3}){3}$`)
	streetValue = regexp.MustCompile(`(?i)^\d+\w?,? .*\b(street|st|road|rd|avenue|ave|lane|ln|drive|dr|way|blvd|boulevard|court|ct|rue)\b` +
		`|(stra(ss|ß)e|str\.|weg|gasse|laan|straat|gatan) \d+`)
	fullNameValue = regexp.MustCompile(`^\p{Lu}[\p{L}'-]+,?( \p{L}[\p{L}'.-]*){1,3}$`)
	companyValue  = regexp.MustCompile(`(?i)\b(inc|llc|ltd|gmbh|ag|bv|sa|plc|co|corp|company|group|shop|store|cafe|services|supplies|and)\b`)

	// givenNames are common enough that any list of people has some of them.
	givenNames = strings.Fields(`aaron adam ahmed alex alexander ali alice amanda amy ana andrea andrew anna anne
		anthony ashley barbara ben bob brian carlos carol charles chloe chris christopher claire daniel david elena
		elizabeth emily emma eric eva fatima frank george hannah hans helen jack james jan jane jason jean jennifer
		jessica john jonas jose joseph josé juan julia karen kate kevin laura lena liam linda lisa lucas luis maria marie
		mark martin mary matthew max mia michael michelle mike mohammed nancy nicole noah olivia omar patricia paul peter
		pierre priya rachel raj richard robert ryan sam sandra sara sarah sofia sophie stefan steven susan thomas tom wei
		william`)
)

func startsWithGivenName(value string) bool {
	first, _, _ := strings.Cut(value, " ")
	_, found := slices.BinarySearch(givenNames, strings.ToLower(first))
	return found && fullNameValue.MatchString(value)
}

// findPersonal marks the columns that name people, or tell how to reach them.
func (p *profile) findPersonal() {
	entity := entityName(p.name.Table)
	for _, c := range p.columns {
		c.personal = c.Kind() != schema.Boolean && (c.hasPersonalName(entity) || c.hasPersonalValues())
	}
	// These are personal only where the rows are about people.
	hasPeople := p.find(func(c *column) bool { return c.personal }) != nil
	hasProducts := p.find(func(c *column) bool { return c.is(productWords) }) != nil
	for _, c := range p.columns {
		isText := c.Kind() == schema.Text
		c.personal = c.personal || hasPeople && (c.is(postalWords) || isText && (c.is(noteWords) || c.says("tracking"))) ||
			hasPeople && isText && c.id == "name" && !productWords[entity] &&
				(c.holdsFullNames() || !hasProducts && !c.holdsDigits())
	}
}

func (c *column) holdsFullNames() bool {
	return c.share(fullNameValue.MatchString) > 0.5 && c.share(companyValue.MatchString) < 0.2
}

func (c *column) holdsDigits() bool {
	return c.share(func(value string) bool { return strings.ContainsAny(value, "0123456789") }) > 0.9
}

func (c *column) hasPersonalName(entity string) bool {
	isText := c.Kind() == schema.Text
	ofPerson := c.is(peopleWords) || c.is(nameParts)
	switch {
	case c.is(privateWords):
		return true
	case c.says("name", "nom", "nombre"):
		return isText && (ofPerson && !c.is(placeWords) &&
			!c.says("method", "service", "carrier", "group", "segment", "brand", "campaign") ||
			len(c.words) == 1 && peopleWords[entity])
	case c.is(contactWords):
		// A column Mobile may count sessions, and a column Email may say yes or no.
		return !c.is(placeWords) && (isText || c.Kind() == schema.Integer &&
			c.share(func(value string) bool { return len(value) >= 7 }) > 0.5)
	case c.says("buyer", "recipient", "addressee") && isText:
		return len(c.words) == 1 || c.says("user")
	case c.says("card", "account", "tax", "vat") && c.isCode && !c.says("code"):
		return c.says("card") || ofPerson
	}
	isAboutThem := len(c.words) == 1 || c.lastWord() == "to" ||
		c.is(peopleWords) && c.distinct >= 8 && !c.is(placeWords) &&
			!c.says("segment", "group", "category", "source", "industry")
	return isText && ofPerson && isAboutThem && c.holdsFullNames()
}

func (c *column) hasPersonalValues() bool {
	if c.Kind() != schema.Text {
		return false
	}
	// A few hundred values tell as much as all of them.
	few := &column{frequency: map[string]int{}}
	for _, value := range c.values {
		if value != "" && len(few.frequency) < 300 {
			few.frequency[value]++
		}
	}
	return few.share(emailValue.MatchString) > 0.1 ||
		few.share(phoneValue.MatchString) > 0.5 && !c.is(documentWords) && !c.is(productWords) ||
		few.share(streetValue.MatchString) > 0.4 && !c.says("store", "branch", "location", "property") ||
		few.share(ipValue.MatchString) > 0.5 && !c.says("version") ||
		few.share(startsWithGivenName) > 0.2 && !c.is(productWords) && !c.says("brand", "vendor", "campaign")
}
