package scaffold

import (
	"slices"
	"strings"

	"cairn/internal/table"
)

// This file holds what names can tell, for where the data cannot. The words are those of the trade, not of any vendor.

// words is a set of lower-case words.
type words map[string]bool

// vocabulary holds the words of every set, so that UNITPRICE can be read as two of them.
var vocabulary = words{}

func wordsOf(text string) words {
	set := words{}
	for word := range strings.FieldsSeq(text) {
		set[word], vocabulary[word] = true, true
	}
	return set
}

var (
	codeWords = wordsOf(`id key uuid code sku no nr num number nummer ref reference zip zipcode postcode plz ean upc gtin
		isbn iban barcode mpn asin version index idx seq last4`)
	documentWords = wordsOf(`order invoice receipt transaction txn bill booking ticket sale purchase basket document doc
		bestellung bestell auftrag auftrags rechnung rechnungs beleg commande facture pedido factura ordine fattura`)
	lineWords    = wordsOf(`line lineitem item product sku variant article artikel listing unit quantity qty position`)
	productWords = wordsOf(`product item sku variant article artikel listing title asin lineitem stockcode description`)
	// orderWords name what belongs to a whole order.
	orderWords = wordsOf(`order invoice receipt grand shipping freight delivery postage status date currency customer
		country payment financial billing paid channel store`)

	quantityWords = wordsOf(`quantity qty units pieces pcs hours nights menge anzahl stück quantité cantidad quantità
		aantal`)
	stockWords    = wordsOf(`stock inventory hand available reorder returned refunded backordered min max minimum maximum`)
	priceWords    = wordsOf(`price preis einzelpreis stückpreis prix precio prezzo prijs preço msrp rrp`)
	perUnitWords  = wordsOf(`unit each per list retail msrp rrp hourly einzelpreis stückpreis unitaire unitario`)
	extendedWords = wordsOf(`total subtotal extended ext sum gesamt`)
	rateWords     = wordsOf(`rate ratio percent percentage pct share ctr cvr cpc cpm cpa cpv cpl cpi ecpm rpm roas roi
		acos aov arpu per average avg mean median frequency growth fx`)
	levelWords = wordsOf(`score rating stars rank position age temperature balance saldo cumulative running ytd limit
		population level nps`)
	countWords = wordsOf(`count clicks impressions impr views sessions users visits visitors conversions orders items
		transactions subscribers likes reach events pageviews installs leads results days minutes seconds time weight`)
	divisorWords = wordsOf(`conv conversion click impr impression view unit item order session user visit visitor lead
		install result customer piece hour hr day night month kg lb km mile interaction engagement`)
	periodWords = wordsOf(`year quarter qtr month week day weekday hour jahr`)

	revenueWords = wordsOf(`revenue sales turnover takings earnings income proceeds gmv umsatz erlös ventes ventas
		ingresos ricavi omzet`)
	amountWords = wordsOf(`amount amt actual actuals total subtotal value gross net paid betrag summe brutto netto
		gesamt gesamtpreis billed montant importe importo bedrag valor`)
	costWords = wordsOf(`cost costs spend spent expense expenses cogs kosten`)
	// extraWords name the amounts that go with a sale, and are not the sale.
	extraWords = wordsOf(`discount discounts tax taxes vat gst mwst tva iva fee fees shipping freight postage delivery
		refund refunded refunds return returns outstanding due tip gift wrap promotion promo coupon commission duties
		rabatt versand steuer adjusted adjustment profit margin budget target conv conversion`)
	convertedWords = wordsOf(`converted base home settlement settled reporting functional`)
	statusWords    = wordsOf(`status state type outcome`)
	// unpaidStems start the statuses of rows that brought in no money.
	unpaidStems = strings.Fields(`fail cancel void declin denied expired abandon reject storn annul`)
	// movedWords name the rows that move a balance to the bank.
	movedWords = wordsOf(`payout payouts transfer withdrawal`)

	peopleWords = wordsOf(`customer client user person employee contact member patient buyer student recipient receiver
		payer payee guest donor attendee holder cardholder sender addressee subscriber applicant kunde kunden`)
	nameParts = wordsOf(`first last full given family middle maiden billing bill shipping ship delivery card nick`)
	// privateWords are personal whatever stands beside them, and contactWords unless a placeWord does.
	privateWords = wordsOf(`firstname lastname fullname surname username ssn iban passport birth birthday birthdate dob
		salary password vorname nachname prénom apellido fingerprint last4 cardholder`)
	contactWords = wordsOf(`email mail phone telephone tel mobile cell fax address addr street ip telefon téléphone strasse
		straße adresse dirección anschrift`)
	placeWords  = wordsOf(`country city state province region type id status verified marketing`)
	postalWords = wordsOf(`zip zipcode postcode postal plz`)
	noteWords   = wordsOf(`note notes message comment comments personalization personalisation remarks`)

	// contrastWords tell that two files of one shape hold different things.
	contrastWords = wordsOf(`refund refunds return returns budget forecast target targets plan actual actuals expense
		expenses cost costs purchase purchases income credit credits payments payouts fees bills quotes backup old test`)

	// fileWords say nothing of what a file holds.
	fileWords = wordsOf(`export report data download list csv`)

	// plainWords only seem to end in rate or id.
	plainWords = wordsOf(`corporate separate moderate generate accurate valid invalid liquid fluid solid hybrid android
		covid`)

	_ = wordsOf(`name date time ordered sold stock deal size account tracking of in at on to`)
)

// wordsIn splits a name into words, also where they are run together, as in CONTACTLASTNAME and Address1.
func wordsIn(name string) (all []string) {
	for _, word := range table.Words(name) {
		if bare := strings.TrimRight(word, "0123456789"); bare != "" && !vocabulary[word] {
			word = bare
		}
		parts := segment(word)
		if parts == nil {
			parts = splitAffix(word)
		}
		all = append(all, parts...)
	}
	return all
}

// splitAffix takes a telling start or end off a word that is not wholly known, as in bouncerate and costperlead.
func splitAffix(word string) []string {
	if before, after, ok := strings.Cut(word, "per"); ok && vocabulary[before] && after != "" {
		return []string{before, "per", after}
	}
	for _, start := range []string{"avg", "average", "pct"} {
		if rest, ok := strings.CutPrefix(word, start); ok {
			return []string{start, rest}
		}
	}
	const endings = "price number percent address rate ratio score position pct id nummer preis betrag datum"
	for end := range strings.FieldsSeq(endings) {
		if rest, ok := strings.CutSuffix(word, end); ok && len(rest) > 2 && !plainWords[word] &&
			!strings.HasSuffix(word, "paid") {
			return []string{rest, end}
		}
	}
	return []string{word}
}

// segment splits a word wholly into known words, as few as it can, or returns nil.
func segment(word string) []string {
	if len(word) > 40 {
		return nil
	}
	best := make([][]string, len(word)+1)
	best[0] = []string{}
	for end := range len(best) {
		for start := range end {
			// A short word, such as "no" or "id", counts only at the end, or "notes" and "idle" would split.
			part := word[start:end]
			fits := vocabulary[part] && (len(part) > 2 || end == len(word) && (start == 0 || start > 3) || part == "of")
			if fits && best[start] != nil && (best[end] == nil || len(best[start])+1 < len(best[end])) {
				best[end] = append(slices.Clone(best[start]), part)
			}
		}
	}
	return best[len(word)]
}

// any reports whether one of the words is in the set.
func (set words) any(list []string) bool {
	return slices.ContainsFunc(list, func(word string) bool { return set[word] })
}
