package access

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cairn/internal/problem"
	"cairn/internal/schema"
)

func table(name, columns string) *schema.Table {
	t := &schema.Table{Name: schema.ParseName(name)}
	for column := range strings.SplitSeq(columns, ", ") {
		name, kind, _ := strings.Cut(column, " ")
		t.Columns = append(t.Columns, schema.Column{Name: name, Type: kind})
	}
	return t
}

var shop = schema.NewSchema([]*schema.Table{
	table("shop.orders", "order_id BIGINT, customer_id BIGINT, region VARCHAR, store INTEGER, amount DECIMAL(9,2), placed DATE, paid BOOLEAN"),
	table("shop.lines", "order_id BIGINT, region VARCHAR"),
	table("shop.customers", "customer_id BIGINT, email VARCHAR, age INTEGER, tags ENUM('vip')[]"),
	table("hr.salaries", "salary INTEGER"),
})

// load reads the text as roles.toml, and checks it against the schema.
func load(t testing.TB, text string) (*Rules, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), FileName)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	rules, err := Load(path)
	if err != nil {
		return nil, err
	}
	return rules, rules.Check(shop)
}

// filtered is a file whose line 3 is the given one, in the row filter of the role "r".
func filtered(line string) string {
	return "tables = ['shop.*']\n[row_filters.own]\n" + line + "\n[roles.r]\nrow_filter = 'own'"
}

var slips = []struct {
	name, text string
	line       int
	says       string
}{
	{"no roles", "tables = []", 1, "there are no roles"},
	{"bad TOML", "[roles.r]\n\ndeny = {", 3, "write each setting once"},
	{"a role twice", "[roles.r]\n[roles.r]", 2, "already"},
	{"a misspelled section", "[roles.r]\n[row_filter.own]", 2, "did you mean row_filters"},
	{"a misspelled key", "[roles.r]\nrow_fliter = 'own'", 2, "did you mean row_filter"},
	{"a key in another case", "[roles.r]\nDeny = {}", 2, "did you mean deny"},
	{"a role's key above any role", "minimum_group_size = 10\n[roles.r]", 1, "unknown key minimum_group_size"},
	{"text for a list", "[roles.r]\ndeny = { 'shop.orders' = 'amount' }", 2, "make it a list"},
	{"text for a number", "[roles.r]\nminimum_group_size = '10'", 2, "make it a whole number"},
	{"a negative size", "[roles.r]\nminimum_group_size = -1", 2, "is negative"},
	{"SQL under a minimum", "[roles.r]\nminimum_group_size = 5\nguarded_sql = true", 3, "cannot hold for a caller's own SQL"},

	{"a table with no schema", "\ntables = ['orders']\n[roles.r]", 2, "not a table's full name"},
	{"every schema", "[roles.r]\ntables = ['*.*']", 2, "not a table's full name"},
	{"a missing table", "[roles.r]\ntables = ['shop.order']", 2, "did you mean shop.orders"},
	{"a missing schema", "[roles.r]\ntables = ['shp.*']", 2, "no table shp.*"},
	{"deny on a missing table", "[roles.r.deny]\n'shop.order' = ['amount']", 2, "no table shop.order"},
	{"deny on a missing column", "[roles.r.deny]\n'shop.lines' = []\n'shop.orders' = ['amout']", 3, "did you mean amount"},
	{"mask on a missing column", "[roles.r]\nmask = { 'shop.customers' = ['e_mail'] }", 2, "did you mean email"},
	{"deny on many tables", "[roles.r.deny]\n'shop.*' = ['amount']", 2, "name each table"},
	{"deny with a wildcard", "[roles.r]\ntables = ['shop.*']\ndeny = { 'shop.orders' = ['amount'] }", 2, "tomorrow's view"},
	{"mask with an inherited wildcard", "tables = ['shop.*']\n[roles.r]\nmask = { 'shop.customers' = ['email'] }", 2, "tomorrow's view"},

	{"a mask that is a column", "\nmask = 'email'\n[roles.r]", 2, "not a SQL value"},
	{"a mask that shows part", "mask = 'left(email, 3)'\n[roles.r]", 1, "not a SQL value"},
	{"a mask by position", "mask = '#2'\n[roles.r]", 1, "not a SQL value"},
	{"a mask of every column", "mask = 'concat(*COLUMNS(*))'\n[roles.r]", 1, "not a SQL value"},
	{"a mask from a table", "mask = '(SELECT 1 FROM hr.salaries)'\n[roles.r]", 1, "not a SQL value"},
	{"an empty mask", "mask = ''\n[roles.r]", 1, "not a SQL value"},

	{"a missing row filter", "[row_filters.own]\n[roles.r]\nrow_filter = 'onw'", 3, "no [row_filters.onw]"},
	{"an empty row_filter", "[roles.r]\nrow_filter = ''", 2, "there is no [row_filters."},
	{"a condition on a missing table", filtered(`"shop.order" = "TRUE"`), 3, "no table shop.order"},
	{"a table without quotes", filtered(`shop.orders = "TRUE"`), 3, "in quotes"},
	{"a condition on many tables", filtered(`"shop.*" = "region = :region"`), 3, "name each table"},
	{"an empty condition", filtered(`"shop.orders" = ""`), 3, "the SQL is empty"},
	{"a condition that is no text", filtered(`"shop.orders" = true`), 3, "the SQL is empty"},
	{"a missing column", filtered(`"shop.orders" = "regoin = :region"`), 3, "did you mean region"},
	{"a value in double quotes", filtered(`"shop.orders" = 'region = "EMEA"'`), 3, `no column "EMEA"`},
	{"a forgotten colon", filtered(`"shop.orders" = "paid AND region = region"`), 3, "keeps every row"},
	{"an attribute in quotes", filtered(`"shop.orders" = "region <> ':region'"`), 3, "without quotes"},
	{"a template", filtered(`"shop.orders" = "region = {{ region }}"`), 3, "is a template"},
	{"brackets that reach out", filtered(`"shop.orders" = "paid) OR (TRUE"`), 3, "closes nothing"},
	{"two statements", filtered(`"shop.orders" = "paid; SELECT 1"`), 3, "one SQL expression"},
	{"a subquery that binds the outer column", filtered(`"shop.lines" = "order_id IN (SELECT order_id FROM shop.customers WHERE age > 1)"`), 3, "keep every row"},
	{"a subquery on a missing table", filtered(`"shop.lines" = "order_id IN (SELECT order_id FROM shop.order)"`), 3, "no table shop.order"},
	{"filtered and unfiltered", filtered("'shop.orders' = 'paid'\nunfiltered = ['SHOP.orders']"), 3, "twice"},
	{"filtered within an unfiltered schema", filtered("'shop.orders' = 'paid'\nunfiltered = ['shop.*']"), 3, "twice"},
	{"two conditions", filtered("'shop.Orders' = 'paid'\n'shop.orders' = 'TRUE'"), 4, "twice"},
	{"a missing unfiltered table", filtered(`unfiltered = ["shop.line"]`), 3, "did you mean shop.lines"},
	{"unfiltered as a table", filtered(`unfiltered = { a = 1 }`), 3, "not a list of tables"},

	{"a person with no role", "[roles.public]\n[people.ana]", 2, "one role"},
	{"a person with an unknown role", "[roles.lead]\n[people.ana]\nrole = 'laed'", 2, "did you mean lead"},
	{"a person twice", "[roles.r]\n[people.Ana]\nrole = 'r'\n[people.ana]\nrole = 'r'", 4, "one entry"},
	{"a person with no attribute", filtered(`"shop.orders" = "region = :region"`) + "\n[people.ana]\nrole = 'r'\nregoin = 'EMEA'", 6, "needs the attribute region"},
	{"an attribute that is no value", "[roles.r]\n[people.ana]\nrole = 'r'\nstore = 1.6", 4, "not a value"},
}

func TestEverySlipIsAnErrorAtItsLine(t *testing.T) {
	for _, c := range slips {
		t.Run(c.name, func(t *testing.T) {
			_, err := load(t, c.text)
			for line := range strings.Lines(fmt.Sprint(err)) {
				if strings.Contains(line, fmt.Sprintf("%s:%d: ", FileName, c.line)) && strings.Contains(line, c.says) {
					return
				}
			}
			t.Errorf("got %v\nwant line %d: %s", err, c.line, c.says)
		})
	}
}

func TestTheManualsExampleLoads(t *testing.T) {
	manual, _ := os.ReadFile("../../docs/roles.md")
	_, example, _ := strings.Cut(string(manual), "```toml")
	example, _, _ = strings.Cut(example, "```")
	if _, err := load(t, example); err != nil {
		t.Error(err)
	}
}

func TestAMissingFileIsAnError(t *testing.T) {
	if _, err := Load(filepath.Join(t.TempDir(), FileName)); !problem.Is(err) {
		t.Errorf("got %v", err)
	}
}

func TestASlipInOneRoleRefusesEveryRole(t *testing.T) {
	rules, _ := load(t, "tables = ['shop.orders']\n[roles.a]\n[roles.b.deny]\n'shop.orders' = ['amout']")
	grant, _ := rules.Grant(Principal{Role: "a"})
	if _, err := grant.Scope(shop); err == nil {
		t.Error("a scope was made")
	}
}

// Any file is refused with a problem, or gives scopes that keep to what it says.
func FuzzRoles(f *testing.F) {
	f.Add(sampleRoles, "EMEA")
	for _, c := range slips {
		f.Add(c.text, "1")
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		rules, err := load(t, text)
		if err != nil {
			if !problem.Is(err) {
				t.Fatal(err)
			}
			return
		}
		for _, sample := range rules.Samples() {
			caller := Principal{Role: sample.Role, Attributes: map[string][]string{}}
			for name := range sample.Attributes {
				caller.Attributes[name] = []string{value}
			}
			grant, err := rules.Grant(caller)
			if err != nil {
				continue
			}
			if scope, err := grant.Scope(shop); err == nil {
				checkKeepsRules(t, scope)
			}
		}
	})
}

func checkKeepsRules(t *testing.T, scope *Scope) {
	role := scope.Grant.role
	for _, table := range scope.Tables {
		if scope.Grant.condition(table.Name).condition != nil && (table.Condition == "" || scope.Whole) {
			t.Errorf("%s lost its condition", table.Name)
		}
		for _, column := range table.Columns {
			names := func(rules []rule) bool {
				for _, r := range rules {
					for _, name := range r.columns {
						if strings.EqualFold(r.table.String()+" "+name, table.Name.String()+" "+column.Name) {
							return true
						}
					}
				}
				return false
			}
			if names(role.deny) || names(role.mask) && column.Mask == "" {
				t.Errorf("%s.%s is open", table.Name, column.Name)
			}
		}
	}
}
