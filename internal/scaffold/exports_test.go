package scaffold

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

var exportSeeds = flag.Int("seeds", 6, "how many random exports of each kind to set up")

// shop is some orders, and the habits of the program that exports them.
type shop struct {
	*rand.Rand
	orders [][]item
	// firstOnly leaves an order's own cells empty on its later lines.
	firstOnly, isEuropean, hasTotalRow bool
	names                              []string
}

type item struct {
	product         string
	quantity, cents int
}

const ordersPerMonth = 14

func newShop(seed int) *shop {
	s := &shop{Rand: rand.New(rand.NewPCG(uint64(seed), 7))}
	s.firstOnly, s.isEuropean, s.hasTotalRow = seed%2 == 0, s.IntN(3) == 0, s.IntN(2) == 0
	s.names = [][]string{
		{"Order ID", "Created at", "Status", "Buyer Name", "Order Total", "SKU", "Quantity", "Unit Price"},
		{"INVOICENO", "INVOICEDATE", "STATUS", "CONTACTLASTNAME", "AMOUNT", "PRODUCTCODE", "QTY", "PRICEEACH"},
		{"Name", "date", "financial-status", "recipient-name", "grand-total", "item-name", "item-quantity", "item-price"},
	}[s.IntN(3)]
	for range 4 * ordersPerMonth {
		var items []item
		for _, product := range s.Perm(6)[:1+s.IntN(3)] {
			items = append(items, item{fmt.Sprint("P-", product), 1 + s.IntN(4), 1099 + 733*product})
		}
		s.orders = append(s.orders, items)
	}
	return s
}

func (s *shop) money(cents int) string {
	return strings.Replace(fmt.Sprintf("%d.%02d", cents/100, cents%100), ".", map[bool]string{true: ",", false: "."}[s.isEuropean], 1)
}

func goods(items []item) (cents int) {
	for _, i := range items {
		cents += i.quantity * i.cents
	}
	return cents
}

func status(order int) string { return []string{"paid", "paid", "pending"}[order%3] }

const shipping = 495

// export writes some of the orders. Each month's last is placed late on its last day, in a zone behind UTC.
func (s *shop) export(from, to int) string {
	rows, units := [][]string{s.names}, 0
	for order := from; order < to; order++ {
		placed := time.Date(2026, time.Month(2+order/ordersPerMonth), 2*(1+order%ordersPerMonth-ordersPerMonth), 23, 30, 0, 0, time.FixedZone("", -8*3600))
		for n, i := range s.orders[order] {
			own := []string{status(order), fmt.Sprint("Secret", order), s.money(goods(s.orders[order]) + shipping)}
			if n > 0 && s.firstOnly {
				own = make([]string, 3)
			}
			rows = append(rows, slices.Concat([]string{fmt.Sprint("A", 1000+order), placed.Format("2006-01-02 15:04:05 -0700")},
				own, []string{i.product, fmt.Sprint(i.quantity), s.money(i.cents)}))
			units += i.quantity
		}
	}
	if s.hasTotalRow {
		rows = append(rows, []string{"", "", "", "", "", "", fmt.Sprint(units), ""})
	}
	var text strings.Builder
	for _, row := range rows {
		text.WriteString(strings.Join(row, map[bool]string{true: ";", false: ","}[s.isEuropean]) + "\n")
	}
	return text.String()
}

// rowsOf writes the sums of some orders' cents by a label, as wantRows compares them.
func rowsOf(orders int, label func(order int) string, cents func(order int) int) string {
	sums := map[string]int{}
	for order := range orders {
		sums[label(order)] += cents(order)
	}
	var rows []string
	for _, label := range slices.Sorted(maps.Keys(sums)) {
		rows = append(rows, fmt.Sprint([]any{label, float64(sums[label]) / 100}))
	}
	return "[" + strings.Join(rows, " ") + "]"
}

func TestOrderExportsGiveTheirRevenue(t *testing.T) {
	month := func(order int) string { return fmt.Sprintf("2026-%02d-01", 1+order/ordersPerMonth) }
	for seed := range *exportSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s, n := newShop(seed), ordersPerMonth
			files := [][]string{
				{"orders.csv", s.export(0, 3*n), "orders (1).csv", s.export(3*n-4, 4*n)},
				{"sales_2026-01.csv", s.export(0, n), "sales_2026-02.csv", s.export(n, 2*n), "sales_2026-03.csv", s.export(2*n, 3*n),
					"sales_2026-04.csv", s.export(3*n, 4*n)},
				{"Export Feb 2026.csv", s.export(0, 2*n), "Export Mar 2026.csv", s.export(n+3, 3*n), "Export Apr 2026.csv", s.export(0, 4*n)},
			}[seed%3]
			now, later := files[:len(files)-2], files[len(files)-2:]
			enter(t, now...)
			var sources []string
			for pair := range slices.Chunk(now, 2) {
				sources = append(sources, pair[0])
			}
			report := initialise(t, sources...)
			paid := func(order int) int { return goods(s.orders[order]) + shipping }
			wantRows(t, report.Metric, report.GroupBy, rowsOf(3*n, month, paid))
			must(0, os.WriteFile(later[0], []byte(later[1]), 0o600))
			wantRows(t, report.Metric, report.GroupBy, rowsOf(4*n, month, paid))
			wantRows(t, "revenue", identifier(s.names[2]), rowsOf(4*n, status, func(order int) int { return goods(s.orders[order]) }))
			if list := call(t, "analyst", "list_metrics", "{}"); strings.Contains(list, identifier(s.names[3])) {
				t.Error(list)
			}
		})
	}
}

// Each download of a daily report ends on a day that is not over, and has a total first or last.
func TestAdReportsGiveTheirCost(t *testing.T) {
	for seed := range (*exportSeeds + 1) / 2 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(uint64(seed), 9))
			campaigns := []string{"Brand", "Tents", "Total Gym"}
			var clicks, cents [20 * 3]int
			for i := range clicks {
				clicks[i], cents[i] = 20+r.IntN(300), 1000+r.IntN(9000)
			}
			download := func(from, to int, isPartial bool) string {
				var rows string
				allClicks, allCents := 0, 0
				line := func(labels string, clicks, cents int) string {
					return fmt.Sprintf("%s,%d,%.2f,%.2f\n", labels, clicks, float64(cents)/100, float64(cents)/100/float64(clicks))
				}
				for i := 3 * from; i < 3*to; i++ {
					k, c := clicks[i], cents[i]
					if isPartial && i/3 == to-1 {
						k, c = k/2, c/2
					}
					rows += line(fmt.Sprintf("2026-03-%02d,%s", 1+i/3, campaigns[i%3]), k, c)
					allClicks, allCents = allClicks+k, allCents+c
				}
				total := line([]string{"Total: Account,--", ",", "All,"}[seed%3], allClicks, allCents)
				return "Report\nDay,Campaign,Clicks,Cost,Cost / click\n" + []string{rows + total, total + rows}[seed%2]
			}
			enter(t, "ads (1).csv", download(0, 12, true), "ads.csv", download(4+r.IntN(8), 20, false))
			report := initialise(t, "ads.csv", "ads (1).csv")
			wantRows(t, report.Metric, "campaign", rowsOf(len(cents), func(i int) string { return campaigns[i%3] }, func(i int) int { return cents[i] }))
			wantText(t, said(report), "cost_click = total_cost / total_clicks")
		})
	}
}

func TestShapes(t *testing.T) {
	const statement = "Trail Co\nYear 2026\n\n,Jan,Feb,Q1,Total\nIncome,,,,\n Goods,100.50,200,300.50,300.50\n Services,,,,\n Repairs,10,20,30,30\n" +
		" Total Services,10,20,30,30\nTotal Income,110.50,220,330.50,330.50\nExpenses,,,,\n Rent,50,50,100,100\n Wages,7,9,16,16\n" +
		"Total Expenses,57,59,116,116\nNet Income,53.50,161,214.50,214.50\n"
	for name, c := range map[string]struct {
		files           []string
		metric, groupBy string
		want            string
	}{
		"statement":      {[]string{"pl.csv", statement}, "", "", "[[2026-01-01 110.5] [2026-02-01 220]]"},
		"its mixed rows": {[]string{"pl.csv", statement}, "total_amount", "metric_time__year", "[[2026-01-01 <nil>]]"},
		"two measures": {[]string{"plan.csv", "Team,Jan-26 Budget,Jan-26 Actual,Feb-26 Budget,Feb-26 Actual\nA,10,11,12,13\nB,1,2,3,4\n"},
			"", "", "[[2026-01-01 13] [2026-02-01 17]]"},
		"hours":          {[]string{"hits.csv", "Date + hour,Views\n2026013123,4\n2026020100,7\n"}, "", "", "[[2026-01-01 4] [2026-02-01 7]]"},
		"months":         {[]string{"s.csv", "Month,Sales\nMar 2026,4\nApr 2026,7\nTotal,11\n"}, "total_sales", "metric_time__quarter", "[[2026-01-01 4] [2026-04-01 7]]"},
		"zone names":     {[]string{"s.csv", "When,Sales\n\"Jan 31, 2026 11:30:00 PM PST\",4\n\"Apr 1, 2026 12:30:00 AM PDT\",7\n"}, "", "", "[[2026-01-01 4] [2026-04-01 7]]"},
		"dashes":         {[]string{"s.csv", "Item,Fee\na,$ -\nb,$5.00\nc, - \n"}, "", "", "[[a 0] [b 5] [c 0]]"},
		"dated by name":  {[]string{"s 2026-01.csv", "SKU,Sales\nA1,4\nB1,1\n", "s 2026-02.csv", "SKU,Sales\nA1,4\nB1,2\n"}, "", "", "[[2026-01-01 5] [2026-02-01 6]]"},
		"pivot":          {[]string{"s.csv", "Region,Item,Sales\nNorth,a,1.25\n,b,2.50\n,,3.75\nSouth,a,4\n,b,8\n,,12\n"}, "", "", "[[North 3.75] [South 12]]"},
		"several tables": {[]string{"s.csv", "# Visits\nPage,Views\na,1\nb,2\n\n# Channels\nChannel,Users,Revenue\nAds,1,5.5\nMail,2,7\n"}, "", "", "[[Ads 5.5] [Mail 7]]"},
		"real repeats": {[]string{"bank 1.csv", "Date,Text,Amount\n2026-01-03,Tea,3\n2026-01-20,Tea,3\n2026-01-20,Tea,3\n",
			"bank 2.csv", "Date,Text,Amount\n2026-01-20,Tea,3\n2026-01-20,Tea,3\n2026-02-02,Pie,5\n"}, "", "", "[[2026-01-01 9] [2026-02-01 5]]"},
		"two shops": {[]string{"sales_north.csv", "Order ID,Date,Amount\n1,2026-01-01,10\n2,2026-01-02,20\n3,2026-01-03,5\n",
			"sales_south.csv", "Order ID,Date,Amount\n1,2026-01-01,11\n2,2026-01-02,7\n3,2026-01-03,5\n",
			"refunds.csv", "Order ID,Date,Amount\n9,2026-01-05,100\n"}, "total_amount", "source", "[[sales_north 35] [sales_south 23]]"},
		"lines apart": {[]string{"orders.csv", "id,created_at\n1,2026-01-05\n2,2026-02-05\n", "products.csv", "id,price\n1,2.50\n2,10\n",
			"order_items.csv", "order_id,product_id,quantity\n1,1,2\n1,2,1\n2,1,4\n"}, "", "", "[[2026-01-01 15] [2026-02-01 10]]"},
		"price of the line": {[]string{"s.csv", "Date,SKU,Quantity,Item price\n2026-01-01,A,1,5\n2026-01-02,A,3,15\n2026-01-03,B,2,14\n2026-01-04,B,1,7\n"},
			"", "", "[[2026-01-01 41]]"},
		"discounts": {[]string{"s.csv", "Date,Quantity,UnitPrice,Discount\n2026-01-01,2,50,0.1\n2026-01-02,1,8,0\n"}, "", "", "[[2026-01-01 98]]"},
		"converted": {[]string{"s.csv", "Date,Amount,Currency,Converted Amount,Converted Currency\n2026-01-01,10,usd,10,usd\n2026-01-02,10,eur,11,usd\n"},
			"", "", "[[2026-01-01 21]]"},
		"years above months": {[]string{"s.csv", ",2025,2025,2026\nStore,Nov,Dec,Jan\nA,1,2,3\nB,5,6,7\n"}, "total_amount", "metric_time__year", "[[2025-01-01 14] [2026-01-01 10]]"},
		"a year to a file": {[]string{"plan 2025.csv", "Team,Nov,Dec\nA,1,2\nB,3,4\n", "plan 2026.csv", "Team,Nov,Dec\nA,5,6\nB,7,8\n"},
			"total_amount", "metric_time__year", "[[2025-01-01 10] [2026-01-01 26]]"},
		"an odd name": {[]string{"a *[1] {period}.csv", "Date,Amount\n2026-01-01,4\n"}, "", "", "[[2026-01-01 4]]"},
		"with tax":    {[]string{"s.csv", "Date,Qty,Tax,Total w/ tax\n2026-01-01,1,2,12\n2026-01-02,3,1,6\n"}, "", "", "[[2026-01-01 18]]"},
		"instalments": {[]string{"s.csv", "Invoice No,Date,Amount\nA1,2026-01-01,49\nA1,2026-02-01,49\nA2,2026-01-02,7\nA2,2026-02-02,7\nA3,2026-01-03,12\nA3,2026-02-03,12\nA4,2026-01-04,1\nA4,2026-02-04,1\n"},
			"", "", "[[2026-01-01 69] [2026-02-01 69]]"},
		"payouts": {[]string{"s.csv", "Date,Type,Gross\n2026-01-01,Bank Transfer,10\n2026-01-02,General Withdrawal,-7\n"}, "", "", "[[2026-01-01 10]]"},
		"failed":  {[]string{"s.csv", "Date,Status,Amount\n2026-01-01,Paid,10\n2026-01-02,Failed,7\n"}, "", "", "[[2026-01-01 17 10]]"},
		"a ratio": {[]string{"s.csv", "Site,Impr.,Clicks,CTR\na,100,10,10%\na,900,30,3.33%\n"}, "ctr", "site", "[[a 0.04]]"},
	} {
		t.Run(name, func(t *testing.T) {
			enter(t, c.files...)
			report := initialise(t, ".")
			if c.metric == "" {
				c.metric, c.groupBy = report.Metric, report.GroupBy
			}
			wantRows(t, c.metric, c.groupBy, c.want)
		})
	}
}
