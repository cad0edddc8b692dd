//! `report --otlp` and `report --markdown`.

use std::collections::HashSet;

use pulldown_cmark::{Event, Options, Parser, Tag};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::*;

const EXPORT: &str = "supervise report --otlp -";

/// A call that succeeds, one that fails, and one that is over the limit.
fn stopped_run() -> Project {
    let project = Project::new();
    let secret = format!("ghp_{}", "a1B2".repeat(9));
    let agent = project.agent(&format!("call 'echo {secret} >key'; call 'ls missing'; call 'touch third'"));
    assert_exit(&project.run(&format!("supervise --goal 'Use {secret}' --set limits.steps=2 {agent}")), 124);
    project
}

fn trace(project: &Project, variables: &str) -> Trace {
    Trace::parse(&project.shell(&format!("{variables} {EXPORT}"))).unwrap()
}

fn time(span: &Value, key: &str) -> u64 {
    span[key].as_str().unwrap().parse().unwrap()
}

#[test]
fn a_run_is_one_trace_of_its_calls_and_pauses() {
    let project = stopped_run();
    let trace = trace(&project, "");
    let (root, children) = trace.spans.split_first().unwrap();
    assert_eq!(trace.resource, json!({ "service.name": "supervise" }));
    assert_eq!((&root["name"], &root["status"]["code"]), (&json!("invoke_agent demo"), &json!(2)));
    assert_eq!(root["attributes"]["error.type"], "stopped");
    assert_eq!(root["attributes"]["supervise.total.steps"], 2);
    assert_eq!(root["attributes"].get("gen_ai.usage.input_tokens"), None, "unknown is not zero");
    assert_eq!((root.get("parentSpanId"), root["traceId"].as_str().unwrap().len()), (None, 32));

    let statuses: Vec<_> =
        trace.named("execute_tool shell").iter().map(|call| &call["status"]["code"]).collect();
    assert_eq!(statuses, [&Value::Null, &json!(2)]);
    let pause = &trace.named("pause")[0]["attributes"];
    assert_eq!(
        (&pause["supervise.reasons"], &pause["supervise.decision"]),
        (&json!(["steps"]), &json!("stop"))
    );
    for child in children {
        assert_eq!((&child["traceId"], &child["parentSpanId"]), (&root["traceId"], &root["spanId"]));
        let (start, end) = ("startTimeUnixNano", "endTimeUnixNano");
        assert!([time(root, start), time(child, start), time(child, end), time(root, end)].is_sorted());
    }
    let ids: HashSet<_> = trace.spans.iter().map(|span| span["spanId"].as_str().unwrap()).collect();
    assert!(ids.len() == trace.spans.len() && ids.iter().all(|id| id.len() == 16));
}

#[test]
fn an_export_is_repeatable_and_has_no_secret() {
    let project = stopped_run();
    let exported = project.shell(EXPORT);
    assert!(
        exported.contains("execute_tool") && !exported.contains("Use ") && !exported.contains("a1B2a1B2"),
        "{exported}"
    );
    assert_says(&project.shell("supervise report --otlp ~/trace.json"), "Asked");
    assert_eq!(project.read("../home/trace.json"), exported);
}

#[test]
fn the_schema_refuses_a_misspelled_field_or_a_wrong_type() {
    let exported = stopped_run().shell(EXPORT);
    for (right, wrong) in [
        ("parentSpanId", "parentSpanID"),
        ("endTimeUnixNano", "end_time_unix_nano"),
        ("intValue", "integerValue"),
        ("\"code\":2", "\"code\":\"error\""),
        ("\"spanId\":\"", "\"spanId\":\"zz"),
        ("\"events\"", "\"event\""),
    ] {
        assert!(Trace::parse(&exported.replace(right, wrong)).is_err(), "{wrong} was accepted");
    }
}

#[test]
fn a_lost_run_keeps_its_ids_when_it_is_resumed() {
    let project = Project::new();
    let agent = project.agent("call '[ -e ~/command ] || { echo $$ >~/command; sleep 60; }'");
    let job = project.start(&format!("exec supervise {agent}"));
    project.pid("command");
    signal(job.pid(), Signal::KILL);
    project.wait_until("/state", "lost");
    let lost = trace(&project, "");
    assert_eq!(lost.spans[0]["attributes"]["error.type"], "lost");
    assert_eq!(lost.spans[1]["attributes"]["supervise.unfinished"], true);

    project.shell("supervise resume --yes");
    let resumed = trace(&project, "");
    assert_eq!((resumed.spans[0].get("status"), resumed.named("execute_tool shell").len()), (None, 2));
    assert_eq!(resumed.spans[0]["spanId"], lost.spans[0]["spanId"]);
    assert_eq!(resumed.spans[1]["spanId"], lost.spans[1]["spanId"]);
    assert_eq!(resumed.spans[1]["attributes"], lost.spans[1]["attributes"]);
    assert!(time(&resumed.spans[1], "endTimeUnixNano") <= time(&lost.spans[0], "endTimeUnixNano"));
}

#[test]
fn opentelemetrys_variables_are_honoured_or_refused() {
    let project = stopped_run();
    let (trace_id, parent_id) = ("1a".repeat(16), "2b".repeat(8));
    let trace = trace(
        &project,
        &format!(
            "OTEL_SERVICE_NAME=nightly OTEL_RESOURCE_ATTRIBUTES='service.name=other, team=a%2Cb=c' \
             TRACEPARENT=00-{trace_id}-{parent_id}-01"
        ),
    );
    assert_eq!(trace.resource, json!({ "service.name": "nightly", "team": "a,b=c" }));
    assert_eq!(trace.spans[0]["parentSpanId"], parent_id);
    assert!(trace.spans.iter().all(|span| span["traceId"] == trace_id));

    for malformed in ["nonsense".to_owned(), format!("00-{}-{parent_id}-01", "0".repeat(32))] {
        let spans = self::trace(&project, &format!("TRACEPARENT={malformed}")).spans;
        assert_eq!(spans, self::trace(&project, "").spans);
    }

    for (line, complaint) in [
        (format!("OTEL_RESOURCE_ATTRIBUTES=a=1,b {EXPORT}"), "entry 2 of OTEL_RESOURCE_ATTRIBUTES"),
        (format!("OTEL_RESOURCE_ATTRIBUTES=a=50% {EXPORT}"), "entry 1 of OTEL_RESOURCE_ATTRIBUTES"),
        (format!("{EXPORT} --markdown"), "both write to stdout"),
        ("supervise report --otlp missing/trace.json".into(), "cannot write missing/trace.json"),
    ] {
        let refused = project.run(&line);
        assert_exit(&refused, 125);
        assert_says(&stderr(&refused), complaint);
    }
}

#[test]
fn in_markdown_outside_text_is_never_markup() {
    let project = Project::new();
    let goal = "`` <img src=x> ![a](b) | @team\n\n# www.example.com **bold** `";
    project.write("../home/goal", goal);
    let agent = project.agent("call 'touch \\`_a_\\`'; call 'ls missing'");
    assert_exit(
        &project.run(&format!("supervise --goal \"$(cat ~/goal)\" --set limits.steps=1 {agent}")),
        124,
    );

    let (mut ours, mut quoted) = (String::new(), Vec::new());
    for event in Parser::new_ext(&project.shell("supervise report --markdown"), Options::all()) {
        match event {
            Event::Text(text) => ours += &text,
            Event::Code(text) => quoted.push(text.into_string()),
            Event::Start(Tag::Heading { .. } | Tag::List(_) | Tag::Item | Tag::Strong) | Event::End(_) => {}
            Event::Start(Tag::Table(_) | Tag::TableHead | Tag::TableRow | Tag::TableCell) => {}
            markup => panic!("{markup:?} is not ours"),
        }
    }
    assert!(quoted.contains(&goal.replace("\n\n", " ")), "{quoted:?}");
    assert!(ours.contains("At step 1, stopped") && !ours.contains(['@', '_', '`', '<']), "{ours}");
}
