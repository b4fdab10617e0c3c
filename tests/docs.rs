//! Keeps the lists of operators in the manual equal to the code. `UPDATE_DOCS=1` writes them.
#![cfg(not(target_family = "wasm"))]

use lowtorch::lower::coverage;
use lowtorch::opset::{extension_names, is_supported};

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

fn extensions() -> String {
    let mut names: Vec<&str> = extension_names().collect();
    names.sort_unstable();
    let mut text = String::new();
    for (title, is_read) in [("Read", true), ("Still lacking", false)] {
        text += &format!("\n### {title}\n\n| Domain | Operators |\n| --- | --- |\n");
        for domain in ["", "com.microsoft", "ai.onnx.ml"] {
            let own =
                names.iter().filter(|name| is_supported(name) == is_read).filter_map(|name| {
                    let (own, bare) = name.split_once("::").unwrap_or(("", name));
                    (own == domain).then(|| format!("`{bare}`"))
                });
            let own = own.collect::<Vec<_>>().join(" ");
            if !own.is_empty() {
                let domain = if domain.is_empty() { "The default" } else { domain };
                text += &format!("| {domain} | {own} |\n");
            }
        }
    }
    text
}

fn check_page(name: &str, listing: &str) {
    let path = format!("{}/docs/{name}", env!("CARGO_MANIFEST_DIR"));
    let page = std::fs::read_to_string(&path).unwrap();
    let (prose, listed) = page.split_once(MARK).unwrap();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(&path, [prose, MARK, listing].concat()).unwrap();
    }
    // Biome pads the tables.
    let bare = |text: &str| text.replace([' ', '-'], "");
    assert!(
        bare(listed) == bare(listing),
        "docs/{name} is out of date. Run UPDATE_DOCS=1 cargo test --test docs"
    );
}

#[test]
fn the_operator_page_lists_every_rule() {
    check_page("operators.md", &listing());
}

#[test]
fn the_page_of_extensions_lists_what_is_read_and_what_is_lacking() {
    check_page("extensions.md", &extensions());
}
