package scaffold

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhatEachColumnIsTakenFor(t *testing.T) {
	var text strings.Builder
	text.WriteString("date,clicks,totalcost,unitssold,Amount Paid,costperlead,bouncerate,AVGPOSITION,PRICEEACH,Margin,adgroupid,Batch," +
		"Shipping Address1,CONTACTLASTNAME,Tel,Who,Reach me,Ship City,Item Name\n")
	for i := range 8 {
		fmt.Fprintf(&text, "2026-01-0%d,%d,%d.5,1,%[2]d.25,1.%[1]d7,0.%[1]d3,2.%[1]d,9.%[1]d1,%[1]d1%%,7,%[4]d,Flat %[1]d,N%[1]d,555-010%[1]d,%[5]s,a%[1]d@example.com,Oslo,%[6]s\n",
			i+1, 17*i+3, 100-i*i, 4001+i, []string{"Anna Lind", "Omar Sato"}[i%2], strings.Repeat("Mug ", 1+60*(i/7)))
	}
	enter(t, "report.csv", text.String())
	wantText(t, said(initialise(t, "report.csv")),
		"[Summed clicks, totalcost, unitssold, amount_paid]",
		"[Averaged costperlead, bouncerate, AVGPOSITION, PRICEEACH, Margin]",
		"[Dimensions adgroupid, Batch, ship_city, item_name]",
		"[Left out shipping_address1, CONTACTLASTNAME, Tel, Who, reach_me (personal)]")
}
