use rstest::rstest;

use super::{Document, Kind, Node, parse};

fn show(node: &Node<'_>) -> String {
    match &node.kind {
        Kind::Plain(text) | Kind::Literal(text) => format!("<{text}>"),
        Kind::Quoted(text) => format!("<{text}>"),
        Kind::List(items) => format!("[{}]", items.iter().map(show).collect::<String>()),
        Kind::Map(entries, _) => {
            format!(
                "{{{}}}",
                entries
                    .iter()
                    .map(|entry| format!("{}{}", entry.key, show(&entry.value)))
                    .collect::<String>()
            )
        }
    }
}

#[rstest]
#[case::block("a: 1\nb:\n  c: x y\n  d:\ne: 2", "{a<1>b{c<x y>d<>}e<2>}")]
#[case::list_level_with_its_key("a:\n- 1\n- b: 2\n  c: 3\nd: 4\n", "{a[<1>{b<2>c<3>}]d<4>}")]
#[case::flow("{ a: [1, 2,], b: {c: d},\n  e: }", "{a[<1><2>]b{c<d>}e<>}")]
#[case::json(r#"{"a":["b"],"c":{"d":1}}"#, "{a[<b>]c{d<1>}}")]
#[case::comments("# top\na: b#c # gone\n  # indented\nd: [ # open\n  1 ]", "{a<b#c>d[<1>]}")]
#[case::llc(
    "a-b: []\nc:   '%0'\nd: -4\ne:\n- { f-g: '', h: -1, i: j k, l: 'm''n', o: p }",
    "{a-b[]c<%0>d<-4>e[{f-g<>h<-1>i<j k>l<m'n>o<p>}]}"
)]
#[case::crlf("a: 1\r\n\r\nb:\r\n  - 2\r\n", "{a<1>b[<2>]}")]
#[case::colons_in_values("a: b:c\nd: 'e: f'", "{a<b:c>d<e: f>}")]
#[case::single_quotes("a: 'it''s'\nb: ''", "{a<it's>b<>}")]
#[case::double_quotes(r#"a: "\x01\"\n\u00e9""#, "{a<\x01\"\né>}")]
#[case::folded_quotes("a: 'one\n   two\n\n   three'", "{a<one two\nthree>}")]
#[case::literal("a: |\n  x\n\n   y\nb: 1", "{a<  x\n\n   y\n>b<1>}")]
#[case::call_site("- { a: 1, b: \n    - { c: 2 }\n    - { c: 3 } }", "[{a<1>b[{c<2>}{c<3>}]}]")]
fn reads(#[case] text: &str, #[case] expected: &str) {
    assert_eq!(show(&parse(text, &Document::whole(text), &[], &mut |_, _| None).unwrap()), expected);
}

#[rstest]
#[case("a: 1\n  b: 2", (2, 3), "indented more")]
#[case("  a: 1\nb: 2", (2, 1), "indented less")]
#[case("a: 1\nb\n", (2, 1), "expected `key: value`")]
#[case("a: [1, 2\n", (1, 4), "no closing `]`")]
#[case("a: 'b\n", (1, 4), "never closed")]
#[case("a: \"\\q\"", (1, 5), "unknown escape")]
#[case("a: >\n  b", (1, 4), "write `|`")]
#[case("a: *b", (1, 4), "anchors")]
#[case(&format!("a: {}", "[".repeat(100_000)), (1, 36), "limit of 32")]
#[case(&"- ".repeat(100_000), (1, 65), "limit of 32")]
fn refuses(#[case] text: &str, #[case] place: (usize, usize), #[case] cause: &str) {
    let error = parse(text, &Document::whole(text), &[], &mut |_, _| None).unwrap_err().locate(text);
    assert!(error.message().contains(cause), "{error}");
    assert_eq!(error.line_and_column(), Some(place));
}
