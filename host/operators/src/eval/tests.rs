//! SQL text through the parser, the binder and the evaluator.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use wasmill_plan::expr::cast::Text;
use wasmill_plan::expr::{Binder, Expr, ExprKind, Scope};
use wasmill_sandbox::Sandbox;
use wasmill_sql::{Error, MAX_HEIGHT, MAX_NESTING, ast};
use wasmill_types::{ArrayRef, ColumnView, Field, SqlType, Value, column_of};

use super::Evaluator;

static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| Sandbox::new(None).unwrap());

/// Each column's name, type and three rows.
const TABLE: [(&str, &str, &str); 10] = [
    ("I", "INT", "7, 0, NULL"),
    ("L", "BIGINT", "9223372036854775807, -2, NULL"),
    ("D", "DOUBLE", "2.5, -1e10, NULL"),
    ("N", "DECIMAL(4, 2)", "10.25, -0.05, NULL"),
    ("S", "STRING", "' 12', 'né_%', NULL"),
    ("B", "BOOLEAN", "TRUE, FALSE, NULL"),
    ("ROWTIME", "BIGINT", "86400000, 0, NULL"),
    ("A", "ARRAY<INT>", "ARRAY[1, 2, 3], ARRAY[NULL], NULL"),
    ("M", "MAP<STRING, INT>", "MAP('a' := 1, 'b' := 2), MAP(), NULL"),
    ("R", "STRUCT<X INT, Y STRING>", "STRUCT(y := 'y', x := 1), STRUCT(x := 2), NULL"),
];

struct Columns(Vec<Field>);

impl Scope for Columns {
    fn resolve(&mut self, expr: &ast::Expr) -> Result<Option<Expr>, Error> {
        let ast::ExprKind::Column { name, .. } = &expr.kind else { return Ok(None) };
        let at = self.0.iter().position(|field| field.name == name.text);
        Ok(at.map(|at| Expr::column(at, self.0[at].ty.clone())))
    }
}

fn parse(list: &str) -> Vec<ast::Expr> {
    match wasmill_sql::parse(&format!("INSERT INTO t VALUES ({list})")).unwrap().kind {
        ast::StatementKind::InsertValues { mut rows, .. } => rows.remove(0).values,
        _ => unreachable!(),
    }
}

fn with_binder<T>(run: impl FnOnce(Binder) -> T) -> T {
    let (types, settings) = (&BTreeMap::new(), &BTreeMap::new());
    run(Binder { functions: &SANDBOX.builtins(), resources: &BTreeMap::new(), types, settings })
}

/// The type, and these values as that type.
fn assign(ty: &str, values: &str) -> Result<(SqlType, Vec<Value>), Error> {
    with_binder(|binder| {
        let none = &mut Columns(Vec::new());
        let ty = binder.bind(&parse(&format!("CAST(NULL AS {ty})"))[0], none)?.ty;
        let value = |expr| Ok(binder.assign(expr, &ty, none)?.constant().unwrap().clone());
        Ok((ty.clone(), parse(values).iter().map(value).collect::<Result<_, Error>>()?))
    })
}

static DATA: LazyLock<(Vec<Field>, Vec<ArrayRef>)> = LazyLock::new(|| {
    let column = |(name, ty, values)| {
        let (ty, values) = assign(ty, values).unwrap();
        (Field::new(name, ty.clone()), column_of(&ty, &values))
    };
    TABLE.into_iter().map(column).unzip()
});

fn bind(text: &str) -> Result<Expr, Error> {
    with_binder(|binder| binder.bind(&parse(text)[0], &mut Columns(DATA.0.clone())))
}

/// The type and each row's value, with `!` after one that reported an error.
fn run(text: &str) -> String {
    let expr = bind(text).unwrap_or_else(|error| panic!("{text}: {error}"));
    let mut evaluator = Evaluator::new(&expr, &SANDBOX).unwrap();
    let mut evaluate = |start, rows| {
        let columns: Vec<_> = DATA.1.iter().map(|column| column.slice(start, rows)).collect();
        let mut errors = Vec::new();
        let result = evaluator.evaluate(&columns, rows, &mut errors).unwrap();
        assert_eq!(
            (result.len(), result.data_type()),
            (rows, &wasmill_types::arrow_type(&expr.ty))
        );
        let show = |row| {
            let marks = "!".repeat(errors.iter().filter(|error| error.row == row).count());
            format!("{}{marks}", Text(&ColumnView::new(&result).value(&expr.ty, row), &expr.ty))
        };
        (0..rows).map(show).collect::<Vec<_>>()
    };
    let whole = evaluate(0, 3);
    for cuts in [[(0, 1), (1, 1), (2, 1)], [(0, 0), (0, 1), (1, 2)]] {
        let pieces = cuts.map(|(start, rows)| evaluate(start, rows)).concat();
        assert_eq!(pieces, whole, "{text} depends on its batches");
    }
    format!("{}: {}", expr.ty, whole.join(" | "))
}

fn check(cases: &[(&str, &str)]) {
    let results = cases.iter().map(|&(text, expected)| (text, expected, run(text)));
    let wrong: Vec<_> = results.filter(|(_, expected, found)| expected != found).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn arithmetic_widens_and_never_wraps() {
    check(&[
        ("i + 1", "INTEGER: 8 | 1 | null"),
        ("1 + l", "BIGINT: null! | -1 | null"),
        ("i * 2147483647", "INTEGER: null! | 0 | null"),
        ("-15 / i + 1 / i", "INTEGER: -2 | null! | null"),
        ("-2147483648 % (i - 1)", "INTEGER: -2 | 0 | null"),
        ("-(-2147483648 + i)", "INTEGER: 2147483641 | null! | null"),
        ("d / i", "DOUBLE: 0.35714285714285715 | -Infinity | null"),
        ("n + d", "DOUBLE: 12.75 | -1.000000000005E10 | null"),
        ("-n", "DECIMAL(4, 2): -10.25 | 0.05 | null"),
        ("n - 0.001", "DECIMAL(6, 3): 10.249 | -0.051 | null"),
        ("n * n", "DECIMAL(9, 4): 105.0625 | 0.0025 | null"),
        ("n / 3.0", "DECIMAL(9, 6): 3.416667 | -0.016667 | null"),
        ("n % i", "DECIMAL(4, 2): 3.25 | null! | null"),
        (
            "CAST(n AS DECIMAL(38, 2)) / CAST(2 AS DECIMAL(38, 2))",
            "DECIMAL(44, 6): 5.125000 | -0.025000 | null",
        ),
        ("2 * 3 + NULL", "INTEGER: null | null | null"),
        ("s + '.' + s", "STRING:  12. 12 | né_%.né_% | null"),
        ("s || '.'", "STRING:  12. | né_%. | ."),
    ]);
}

#[test]
fn comparisons_with_null_are_false() {
    check(&[
        ("i <> 7", "BOOLEAN: false | true | false"),
        ("0.5 < i", "BOOLEAN: true | false | false"),
        ("n >= d", "BOOLEAN: true | true | false"),
        ("s > 'a'", "BOOLEAN: false | true | false"),
        ("b = TRUE", "BOOLEAN: true | false | false"),
        ("i IS DISTINCT FROM 7", "BOOLEAN: false | true | true"),
        ("i IS NOT DISTINCT FROM l", "BOOLEAN: false | false | true"),
        ("i + 1 NOT BETWEEN 2 AND 8.5", "BOOLEAN: false | true | true"),
        ("m = MAP('b' := 2, 'a' := 1)", "BOOLEAN: true | false | false"),
        ("a <> ARRAY[1, 2, 3]", "BOOLEAN: false | true | false"),
        ("ROWTIME >= '1970-01-02'", "BOOLEAN: true | false | false"),
        ("DATE '2024-03-01' > TIMESTAMP '2024-02-29T23:59'", "BOOLEAN: true | true | true"),
        ("TIME '10:00' = s", "BOOLEAN: null! | null! | false"),
        ("i IN (9, '7.0', NULL)", "BOOLEAN: true | false | false"),
        ("i NOT IN (7.5, l + 2 - l - 2)", "BOOLEAN: null! | false | true"),
        ("s IN (TRUE, ' 12')", "BOOLEAN: true | false | false"),
        ("b IN ('n')", "BOOLEAN: false | true | false"),
        ("r IN (STRUCT(x := '2'), STRUCT(x := i, z := 1))", "BOOLEAN: false | true | false"),
        ("r->y IS NULL", "BOOLEAN: false | true | true"),
    ]);
}

#[test]
fn like_matches_whole_strings() {
    check(&[
        ("s LIKE '%'", "BOOLEAN: true | true | null"),
        ("s NOT LIKE '___'", "BOOLEAN: false | true | null"),
        ("s LIKE 'n_!_!%' ESCAPE '!'", "BOOLEAN: false | true | null"),
        ("s LIKE '%1%12'", "BOOLEAN: false | false | null"),
        ("s LIKE '%é__'", "BOOLEAN: false | true | null"),
        ("'né and more' LIKE s", "BOOLEAN: false | true | null"),
        ("'aaXab' LIKE '%a_a%b'", "BOOLEAN: true | true | true"),
    ]);
}

#[test]
fn branches_not_taken_do_not_fail() {
    check(&[
        ("i <> 0 AND 14 / i = 2", "BOOLEAN: true | false | false"),
        ("i = 0 OR 14 / i = 2 OR b", "BOOLEAN: true | true | null"),
        ("b AND i = 7", "BOOLEAN: true | false | false"),
        ("NOT b OR NULL", "BOOLEAN: null | true | null"),
        ("1 / i > 0 OR TRUE", "BOOLEAN: true | null! | true"),
        ("CASE WHEN i = 0 THEN -1 WHEN b THEN 14 / i END", "INTEGER: 2 | -1 | null"),
        ("CASE WHEN b THEN 1 ELSE 1 / i END", "INTEGER: 1 | null! | null"),
        (
            "CASE i + 1 WHEN 1 THEN n WHEN 8 THEN NULL ELSE 5 END",
            "DECIMAL(12, 2): null | -0.05 | 5.00",
        ),
        ("COALESCE(a[1], 1 / (i - 7), l, 4)", "BIGINT: 1 | 0 | 4"),
        ("IFNULL(1 / i, 9)", "INTEGER: 0 | null! | 9"),
        ("NULLIF(i + 1, 8)", "INTEGER: null | 1 | null"),
    ]);
}

#[test]
fn casts_convert_or_fail_the_row() {
    check(&[
        ("CAST(s AS INT)", "INTEGER: 12 | null! | null"),
        ("CAST(d AS INT)", "INTEGER: 2 | null! | null"),
        ("CAST(l AS INT)", "INTEGER: null! | -2 | null"),
        ("CAST(n AS DECIMAL(2, 1))", "DECIMAL(2, 1): null! | -0.1 | null"),
        ("CAST(d AS DECIMAL(2, 0))", "DECIMAL(2, 0): 3 | null! | null"),
        ("CAST(d AS STRING) + '.'", "STRING: 2.5. | -1.0E10. | null"),
        ("CAST('x' AS BIGINT)", "BIGINT: null! | null! | null!"),
        (
            "CAST(TIMESTAMP '1969-12-31T23:00' AS DATE)",
            "DATE: 1969-12-31 | 1969-12-31 | 1969-12-31",
        ),
        ("CAST(a AS ARRAY<DOUBLE>)", "ARRAY<DOUBLE>: [1.0, 2.0, 3.0] | [null] | null"),
        (
            "CAST(r AS STRUCT<z INT, x STRING>)",
            "STRUCT<`Z` INTEGER, `X` STRING>: Struct{X=1} | Struct{X=2} | null",
        ),
    ]);
}

#[test]
fn containers_are_built_and_read() {
    check(&[
        (
            "ARRAY[1 / i, NULL, '2']",
            "ARRAY<INTEGER>: [0, null, 2] | [null, null, 2]! | [null, null, 2]",
        ),
        (
            "MAP(' 12' := 1, s := i)",
            "MAP<STRING, INTEGER>: { 12=7} | { 12=1, né_%=0} | { 12=1, null=null}",
        ),
        ("MAP(1 := 'a', 1 := 'b')[1]", "STRING: b | b | b"),
        ("STRUCT(p := i, q := r)->q->x", "INTEGER: 1 | 2 | null"),
        ("ARRAY[STRUCT(p := i), STRUCT(q := 1)][2]->q", "INTEGER: 1 | 1 | 1"),
        ("CASE WHEN b THEN STRUCT() END", "STRUCT<>: Struct{} | null | null"),
        ("a[-1]", "INTEGER: 3 | null | null"),
        ("ARRAY['p', 'q'][l]", "STRING: null | p | null"),
        ("a[0]", "INTEGER: null | null | null"),
        ("m['b']", "INTEGER: 2 | null | null"),
    ]);
}

#[test]
fn lambdas_see_their_items_and_their_row() {
    check(&[
        ("TRANSFORM(a, x => IFNULL(x, 5) + i)", "ARRAY<INTEGER>: [8, 9, 10] | [5] | null"),
        ("TRANSFORM(a, i => i + 1)", "ARRAY<INTEGER>: [2, 3, 4] | null! | null"),
        (
            "TRANSFORM(a, x => FILTER(a, y => y > x))",
            "ARRAY<ARRAY<INTEGER>>: [[2, 3], [3], []] | [[]] | null",
        ),
        ("TRANSFORM(m, (k, v) => 'k', (k, v) => v * 2)", "MAP<STRING, INTEGER>: {k=4} | {} | null"),
        ("FILTER(m, (k, v) => v + 1 BETWEEN v AND 2)", "MAP<STRING, INTEGER>: {a=1} | {} | null"),
        ("REDUCE(a, 4, (t, x) => t * 10 + IFNULL(x, 0))", "INTEGER: 4123 | 40 | 4"),
        ("REDUCE(m, s, (t, k, v) => t || k)", "STRING:  12ab | né_% | null"),
        ("REDUCE(a, n, (t, x) => t + 30 * x)", "DECIMAL(4, 2): null! | null! | null"),
    ]);
}

#[test]
fn functions_are_called_with_widened_arguments() {
    check(&[
        ("GEO_DISTANCE(i, 0, i, 0.0)", "DOUBLE: 0.0 | 0.0 | null"),
        ("GEO_DISTANCE(0, d, 0, d) IS NULL", "BOOLEAN: false | null! | true"),
        ("CAST(GEO_DISTANCE(0, d, 0, d) AS INT) IS NULL", "BOOLEAN: false | true! | true"),
        ("CASE WHEN b THEN GEO_DISTANCE(0, d, 0, d) END", "DOUBLE: 0.0 | null | null"),
    ]);
}

#[test]
fn ill_typed_expressions_are_refused() {
    for (text, message) in [
        ("NULL", "NULL has no type here"),
        ("z", "the column Z cannot be used here"),
        ("SUM(i)", "the aggregate function SUM cannot be used here"),
        ("nothing(i)", "no function NOTHING"),
        ("ROUND(s)", "ROUND does not accept (STRING)"),
        ("b + 1", "cannot apply + to BOOLEAN and INTEGER"),
        ("i || 'a'", "cannot apply || to INTEGER and STRING"),
        ("-s", "a sign needs a number"),
        ("i AND b", "a condition must be BOOLEAN, not INTEGER"),
        ("i = '7'", "cannot compare INTEGER with STRING"),
        ("i = NULL", "a comparison with NULL is never true"),
        ("a < a", "have no order"),
        ("DATE '2024-01-01' = TIME '10:00'", "cannot compare DATE with TIME"),
        ("DATE '2024-01-01' = 'soon'", "cannot convert 'soon' to DATE"),
        ("i IN (1, 'one')", "this STRING does not fit with the INTEGER"),
        ("s IN (i)", "this INTEGER does not fit with the STRING"),
        ("a IN (ARRAY[b])", "does not fit"),
        ("CASE WHEN b THEN 'a' ELSE 1 END", "does not fit"),
        ("CASE WHEN b THEN NULL END", "every result of this CASE is NULL"),
        ("CAST(s AS ARRAY<INT>)", "cannot cast STRING to ARRAY<INTEGER>"),
        ("CAST(i AS FLOAT)", "no type FLOAT"),
        ("ARRAY[]", "an ARRAY needs an item"),
        ("STRUCT(p := 1, p := 2)", "the field P is named twice"),
        ("r->z", "no field Z"),
        ("m[1]", "this subscript must be STRING, not INTEGER"),
        ("IFNULL(i)", "IFNULL takes two arguments"),
        ("FILTER(m, x => TRUE)", "expected a lambda of (STRING, INTEGER)"),
        ("REDUCE(a, 0, (t, x) => t + l)", "the state is INTEGER, but the lambda returns BIGINT"),
        ("ROUND(x => x)", "a lambda cannot be used here"),
    ] {
        let found = bind(text).expect_err(text).to_string();
        assert!(found.contains(message), "{text}: {found}");
    }
}

#[test]
fn inserted_values_lose_nothing() {
    for (ty, value, expected) in [
        ("DECIMAL(3, 1)", "12", "12.0"),
        ("DECIMAL(3, 1)", "1.25", "1.25 does not fit in DECIMAL(3, 1)"),
        ("INT", "3000000000", "3000000000 does not fit in INTEGER"),
        ("INT", "'1'", "expected a value of type INTEGER, found STRING"),
        ("TIMESTAMP", "'2024-02-29'", "2024-02-29T00:00:00.000"),
        ("ARRAY<STRUCT<p DOUBLE>>", "ARRAY[STRUCT(p := 1), NULL]", "[Struct{P=1.0}, null]"),
        ("STRUCT<p INT>", "STRUCT(q := 1)", "no field Q in STRUCT<`P` INTEGER>"),
    ] {
        let found = assign(ty, value).map(|(ty, values)| Text(&values[0], &ty).to_string());
        assert_eq!(found.unwrap_or_else(|error| error.to_string()), expected);
    }
}

#[test]
fn a_literal_takes_the_type_of_a_column_that_it_fits() {
    for (text, fits) in
        [("i = 7.0", true), ("1e1 < n", true), ("i IN (1, '2.0')", true), ("i = 7.5", false)]
    {
        let expr = bind(text).unwrap();
        let is_plain =
            |side: &&Expr| matches!(side.kind, ExprKind::Column(_) | ExprKind::Literal(_));
        assert_eq!(expr.operands().iter().all(is_plain), fits, "{text}");
    }
}

#[test]
fn expressions_at_the_limits_are_evaluated_or_refused() {
    let nest = |open: &str, leaf: &str, close: &str, n| {
        format!("{}{leaf}{}", open.repeat(n), close.repeat(n))
    };
    let any: Vec<_> = (1..2000).map(|n| format!("i + 0 = {n}")).collect();
    let deep = MAX_NESTING - 2;
    check(&[
        (&any.join(" OR "), "BOOLEAN: true | false | false"),
        (&nest("", "i", " + 0", MAX_HEIGHT - 1), "INTEGER: 7 | 0 | null"),
        (
            &nest("NULLIF(", &nest("", "i", " + 0", deep - 2), ", 0)", deep),
            "INTEGER: 7 | null | null",
        ),
        (&nest("CASE ", "i", " WHEN 7 THEN 7 WHEN 0 THEN 0 END", deep), "INTEGER: 7 | 0 | null"),
        (&nest("REDUCE(m, ", "i", ", (t, k, v) => t)", deep), "INTEGER: 7 | 0 | null"),
        (
            &format!("REDUCE(ARRAY[{}0], s, (t, x) => t + t)", "0, ".repeat(40)),
            "STRING: null! | null! | null",
        ),
    ]);
    let wide = format!("ARRAY[{}0]", "0, ".repeat(20_000));
    let square = bind(&format!("TRANSFORM({wide}, x => TRANSFORM({wide}, y => y))")).unwrap();
    let result = Evaluator::new(&square, &SANDBOX).unwrap().evaluate(&[], 1, &mut Vec::new());
    assert!(result.unwrap_err().to_string().contains("repeats values past"));
    let doubling = nest("TRANSFORM(", "a", ", x => STRUCT(p := x, q := x))", 50);
    assert!(bind(&doubling).unwrap_err().to_string().contains("past the limit"));
}
