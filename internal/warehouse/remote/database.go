package remote

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"cairn/internal/access"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/sqltext"
	"cairn/internal/warehouse"
)

// database is a verified login. That of a scope with no tables has none. It implements warehouse.DB.
type database struct {
	warehouse *Warehouse
	login     *login
	scope     *access.Scope
	id        string
}

func (d *database) ID() string { return d.id }
func (d *database) Close()     {}

func (d *database) Relation(table schema.Name) string {
	if d.login == nil || d.login.name == "" {
		return sqlgen.Standard.Table(table)
	}
	return d.warehouse.engine.Relation(d.login.name, table)
}

func (d *database) DataVersion(ctx context.Context) (string, error) {
	if d.login == nil {
		return "", nil
	}
	version, err := d.warehouse.engine.DataVersion(ctx, d.login.db)
	return cmp.Or(version, rand.Text()), d.explain(ctx, err)
}

func (d *database) Query(ctx context.Context, sql string, limit int) (*warehouse.Rows, error) {
	if d.login == nil {
		return nil, warehouse.ErrNoTables
	}
	rows, err := d.read(ctx, sql, limit, 0)
	if failure, _ := d.warehouse.engine.Classify(err); failure == MaybeHidden && !d.scope.Whole {
		// A hidden row must not change the reply, so the query is run again in the slower way.
		if query, unreadable := sqltext.Scan(sql); unreadable == nil {
			rows, err = d.guarded(ctx, query, limit, 0)
		}
	}
	return rows, d.explain(ctx, err)
}

func (d *database) Guarded(ctx context.Context, sql string, limit int) (*warehouse.Rows, error) {
	if d.login == nil {
		return nil, warehouse.ErrNoTables
	}
	query, err := scanSelect(sql)
	if err != nil {
		return nil, err
	}
	rows, err := d.guarded(ctx, query, limit, warehouse.GuardedBytes)
	if err == nil || ctx.Err() != nil || problem.Is(err) {
		return rows, d.explain(ctx, err)
	}
	switch failure, message := d.warehouse.engine.Classify(err); failure {
	case Mistake, MaybeHidden:
		return nil, problem.Errorf("%s; correct the SQL", message)
	case Denied, Missing: // in one wording, which does not tell whether the thing exists
		names := make([]string, len(d.scope.Tables))
		for i, table := range d.scope.Tables {
			names[i] = table.Name.String()
		}
		return nil, problem.Errorf("the SQL names a table or column that is not there; use the columns of: %s", problem.Few(names, 20))
	}
	return nil, d.explain(ctx, err)
}

func (d *database) guarded(ctx context.Context, query sqltext.Expr, limit, maxBytes int) (*warehouse.Rows, error) {
	sql, err := d.warehouse.engine.Guard(ctx, d.login.db, d.login.name, d.scope, query, limit)
	if err != nil {
		return nil, err
	}
	return d.read(ctx, sql, limit, maxBytes)
}

func (d *database) read(ctx context.Context, sql string, limit, maxBytes int) (*warehouse.Rows, error) {
	rows, err := d.login.db.QueryContext(ctx, sql)
	if err != nil {
		return nil, err
	}
	result, err := warehouse.Reader{Zone: d.warehouse.config.Metrics.Location, Convert: convert, MaxBytes: maxBytes}.Read(rows, limit)
	if ctx.Err() != nil { // a driver may take a cancelled query's last page for its end
		return nil, ctx.Err()
	}
	return result, err
}

// explain words a failure for a caller, who learns nothing of the server. The rest goes to the log.
func (d *database) explain(ctx context.Context, err error) error {
	if err == nil || problem.Is(err) {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var message string
	switch failure, _ := d.warehouse.engine.Classify(err); {
	case failure == Unreachable:
		message = "the database is not answering; try again in a moment"
	case failure == TooSlow:
		message = "the database stopped the query for taking too long; ask for a shorter period or fewer groups"
	case d.login.name != "" && (failure == Denied || failure == Missing || failure == Unauthenticated):
		message = "the database does not give this role all that the query reads; an administrator must apply the output of cairn grants again"
	default:
		return err
	}
	d.warehouse.log.Error("a query failed", "login", d.login.name, "error", err)
	return problem.Errorf("%s", message)
}

func convert(value any, column schema.Column) any {
	switch v := value.(type) {
	case int64, bool:
		return value
	case string:
		if len(v) == 0 || v[0] > '9' || column.Type != "NUMERIC" && column.Type != "DECIMAL" || v == "-Infinity" {
			return value
		}
		if strings.Contains(v, ".") {
			v = strings.TrimSuffix(strings.TrimRight(v, "0"), ".")
		}
		return json.Number(v)
	case float64:
		if column.Type == "FLOAT4" {
			return warehouse.Widen(float32(v))
		}
		return value
	case time.Time:
		if column.Kind().IsTime() {
			return value
		}
		return v.Format("15:04:05.999999999")
	case []byte:
		if strings.HasPrefix(column.Type, "JSON") || column.Type == "XML" {
			return string(v)
		}
		return fmt.Sprintf(`\x%x`, v)
	}
	return fmt.Sprint(value)
}

// Texts runs a query whose columns are all text. A NULL becomes the empty text.
func Texts(ctx context.Context, db *sql.DB, query string, args ...any) ([][]string, error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	return warehouse.Texts(rows)
}

// Tables gathers rows of schema, table, column and type, in which a table's columns come in order.
// A row with no column only names its table.
func Tables(rows [][]string) (tables []*schema.Table) {
	byName := map[schema.Name]*schema.Table{}
	for _, row := range rows {
		name := schema.Name{Schema: row[0], Table: row[1]}
		if byName[name] == nil {
			byName[name] = &schema.Table{Name: name}
			tables = append(tables, byName[name])
		}
		if row[2] != "" {
			byName[name].Columns = append(byName[name].Columns, schema.Column{Name: row[2], Type: row[3]})
		}
	}
	return tables
}

// InUse is a SQL condition, on columns that name a schema and a table, that at least the tables in use pass.
func InUse(schema, table string, inUse []schema.Name) string {
	conditions := []string{"FALSE"}
	for _, pattern := range inUse {
		parts := []string{"TRUE"}
		for column, want := range map[string]string{schema: pattern.Schema, table: pattern.Table} {
			if want != "" && want != "*" {
				parts = append(parts, column+" = "+sqlgen.Standard.Literal(strings.ToLower(want)))
			}
		}
		conditions = append(conditions, strings.Join(parts, " AND "))
	}
	return "(" + strings.Join(conditions, " OR ") + ")"
}
