//! Keeps the graphs in the manual equal to what each stage makes of its small model.
//! `UPDATE_DOCS=1` writes them.

use crate::error::{Result, bail};
use crate::exec::choice::Chooser;
use crate::exec::constants::Constants;
use crate::exec::text::text_of;
use crate::exec::{Style, for_kernels, fuse, layout, liveness};
use crate::host::{Host, Job, MemoryFiles};
use crate::torch::{Identified, identify};
use crate::{lower, opset, optimize};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Gives the page, the name and the text of each stage.
async fn stages(host: &Host) -> Result<Vec<(&'static str, &'static str, String)>> {
    let Identified::Pt2(program) = identify(host).await? else { bail!(Internal, "it is no .pt2") };
    let mut stages = Vec::new();
    let mut graph = lower::pt2::lower(host, &program, &Default::default()).await?;
    graph.remove_dead_nodes();
    stages.push(("architecture", "lowered", graph.to_string()));
    let optimised = optimize::optimize(host, graph.clone()).await?;
    stages.push(("architecture", "optimised", optimised.to_string()));

    let expanded = opset::expand_missing_operators(host, graph, 18).await?;
    let expanded = optimize::optimize(host, expanded).await?;
    let Ok(written) = opset::retarget(host, expanded, 18).await? else {
        bail!(Internal, "it does not convert")
    };
    stages.push(("architecture", "written", written.to_string()));
    stages.push(("executor", "written", written.to_string()));

    let graph = for_kernels(host, written).await?;
    stages.push(("executor", "raised", graph.to_string()));
    let constants = Constants::new(&graph);
    let mut block = fuse::fuse(&Chooser::new(&graph, &constants), Style::Fast);
    stages.push(("executor", "fused", text_of(&graph, &block)));
    layout::arrange(&graph, &Default::default(), &mut block);
    liveness::mark(&mut block);
    stages.push(("executor", "planned", text_of(&graph, &block)));
    Ok(stages)
}

#[test]
fn the_manual_shows_each_stage_as_it_is() {
    let model = std::fs::read(format!("{ROOT}/tests/fixtures/graph/walkthrough.pt2")).unwrap();
    let files = MemoryFiles::new(model);
    let job = Job::new(files.environment(), async |host| stages(&host).await);
    for (page, stage, text) in files.finish(job).unwrap().0 {
        let path = format!("{ROOT}/docs/{page}.md");
        let page = std::fs::read_to_string(&path).unwrap();
        let opening = format!("<!-- stage: {stage} -->\n\n```text\n");
        let (before, rest) = page.split_once(&opening).unwrap();
        let (shown, after) = rest.split_once("```").unwrap();
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(&path, [before, &opening, &text, "```", after].concat()).unwrap();
        } else {
            assert_eq!(shown, text, "run UPDATE_DOCS=1 cargo test --lib walkthrough");
        }
    }
}
