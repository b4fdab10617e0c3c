//! Keeps the list in `docs/operators.md` equal to the rule table. `UPDATE_DOCS=1` writes it.
#![cfg(not(target_family = "wasm"))]

use lowtorch::lower::coverage;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/operators.md");
const MARK: &str = "<!-- The rest is generated: UPDATE_DOCS=1 cargo test --test docs -->\n";

fn listing() -> String {
    let (mut text, mut section) = (String::new(), "");
    for ((folder, file), names) in coverage::families() {
        if std::mem::replace(&mut section, folder) != folder {
            text += &format!("\n### {folder}\n\n| Family | Operators |\n| --- | --- |\n");
        }
        let names: Vec<String> =
            names.iter().map(|name| format!("`{}`", name.trim_start_matches("aten::"))).collect();
        text += &format!("| {} | {} |\n", file.replace('_', " "), names.join(" "));
    }
    text
}

#[test]
fn the_operator_page_lists_every_rule() {
    let page = std::fs::read_to_string(PAGE).unwrap();
    let (prose, listed) = page.split_once(MARK).unwrap();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(PAGE, [prose, MARK, &listing()].concat()).unwrap();
    }
    // Biome pads the tables.
    let bare = |text: &str| text.replace([' ', '-'], "");
    assert!(
        bare(listed) == bare(&listing()),
        "docs/operators.md is out of date. Run UPDATE_DOCS=1 cargo test --test docs"
    );
}
