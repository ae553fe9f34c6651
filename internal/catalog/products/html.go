package products

import (
	"strings"

	"golang.org/x/net/html"

	"cairn/internal/plaintext"
)

// htmlText reduces a shop's HTML to the words that a reader of the page would see.
func htmlText(markup string) string {
	if !strings.ContainsAny(markup, "<&") {
		return markup
	}
	var text strings.Builder
	tokens, unseen := html.NewTokenizer(strings.NewReader(markup)), false
	for kind := tokens.Next(); kind != html.ErrorToken; kind = tokens.Next() {
		if kind == html.TextToken && !unseen {
			text.Write(tokens.Text())
			continue
		}
		name, _ := tokens.TagName()
		unseen = false
		switch string(name) {
		case "script", "style", "iframe", "noscript", "noembed", "noframes", "title", "textarea":
			unseen = kind != html.EndTagToken // the tokenizer gives all that these hold as one text
		case "", "a", "b", "em", "font", "i", "span", "strong", "sub", "sup", "u":
		default:
			text.WriteByte(' ')
		}
	}
	return plaintext.Line(text.String())
}
