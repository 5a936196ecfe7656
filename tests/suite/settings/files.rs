//! Settings in a config file.

use super::*;

/// The member's flags, as lines of YAML.
fn yaml(member: &Member) -> String {
    member.flags().iter().map(|(name, value)| format!("{name}: {value}\n")).collect()
}

fn json(member: &Member) -> Value {
    let typed = |value: &str| value.parse().unwrap_or_else(|_| Value::from(value));
    member.flags().iter().map(|(name, value)| (name.as_str(), typed(value))).collect()
}

fn use_file(member: &mut Member, text: &str) -> String {
    let path = member.write_file("etcd.conf", text);
    member.command(&[&etcd(), "--config-file", &path]);
    path
}

#[track_caller]
fn assert_file_works(write: impl FnOnce(&Member) -> String) {
    let mut member = member();
    let text = write(&member);
    let path = use_file(&mut member, &text);
    assert_unchanged_and_observed(&mut member, 1);
    assert_eq!(fs::read_to_string(path).unwrap(), text, "the user's file was changed");
}

#[track_caller]
fn assert_warns(member: &Member) {
    let log = member.launcher_log();
    let level = |line: &Value| line["level"].as_str().unwrap_or_default().to_lowercase();
    assert!(log.iter().any(|line| level(line).starts_with("warn")), "no warning in {log:?}");
}

#[test]
fn plain_yaml() {
    assert_file_works(yaml);
}

#[test]
fn compact_json() {
    assert_file_works(|member| json(member).to_string());
}

#[test]
fn json_with_tabs_and_crlf() {
    assert_file_works(|member| {
        format!("{:#}\n", json(member)).replace("  ", "\t").replace('\n', "\r\n")
    });
}

#[test]
fn crlf() {
    assert_file_works(|member| yaml(member).replace('\n', "\r\n"));
}

#[test]
fn a_byte_order_mark() {
    assert_file_works(|member| format!("\u{feff}{}", yaml(member)));
}

#[test]
fn no_last_newline() {
    assert_file_works(|member| yaml(member).trim_end().to_owned());
}

#[test]
fn other_letter_case() {
    assert_file_works(|member| {
        let text = yaml(member).replace("name:", "NAME:").replace("listen-", "Listen-");
        text + "Listen-Metrics-URLs: ''\n"
    });
}

#[test]
fn indentation_and_comments() {
    assert_file_works(|member| {
        let lines: String = yaml(member).lines().map(|line| format!("   {line} # why\n")).collect();
        format!("# listen-metrics-urls: none\n\n{lines}# the end")
    });
}

#[test]
fn a_second_document() {
    assert_file_works(|member| {
        let ignored = format!("name: other\nlisten-metrics-urls: {}\n", member.url(22381));
        format!("---\n{}---\n{ignored}", yaml(member))
    });
}

#[test]
fn an_empty_metrics_key() {
    assert_file_works(|member| format!("listen-metrics-urls:\n{}", yaml(member)));
}

#[test]
fn a_repeated_key_and_yaml_1_1_words() {
    assert_file_works(|member| format!("name: first\nenable-pprof: yes\n{}", yaml(member)));
}

#[test]
fn the_users_metrics_listener_in_other_letter_case() {
    let mut member = member();
    let text = format!("{}LISTEN-METRICS-URLS: {}\n", yaml(&member), member.url(22381));
    use_file(&mut member, &text);
    assert_unchanged_and_observed(&mut member, 0);
}

#[test]
fn a_file_named_by_a_variable_overrides_flags_and_variables() {
    let mut member = member();
    let path = member.write_file("etcd.conf", &yaml(&member));
    let ignored = format!("--listen-metrics-urls={}", member.url(22381));
    member.env("ETCD_CONFIG_FILE", path).env("ETCD_DATA_DIR", "ignored");
    assert_unchanged_and_observed(member.command(&[&etcd(), "--name=ignored", &ignored]), 1);
}

#[test]
fn utf_16() {
    let mut member = member();
    let text = format!("\u{feff}{}", yaml(&member));
    let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(use_file(&mut member, ""), bytes).unwrap();
    assert_unchanged_and_observed(&mut member, 1);
}

#[test]
fn a_pipe_that_only_etcd_may_read_goes_to_it_untouched() {
    let mut member = member();
    let path = member.write_file("etcd.conf", &yaml(&member));
    member.wrap(&["bash", "-c", r#"exec "$@" 3< <(cat "$0")"#, &path]);
    member.command(&[&etcd(), "--config-file=/dev/fd/3"]);

    assert_eq!(compare_with_bare_etcd(&mut member), 0);
    assert_eq!(member.etcd().file("cmdline"), format!("{}\0--config-file=/dev/fd/3\0", etcd()));
    assert_warns(&member);
    assert_ne!(member.status()["warnings"][0], Value::Null);
    member.wait_ready().stays_ready(STALL_TIMEOUT + secs(2));
}

#[test]
fn a_broken_file_is_left_for_etcd_to_refuse() {
    let mut member = member();
    use_file(&mut member, "name: [unclosed\n");
    assert_refused_alike(&mut member, "yaml");
    assert_warns(&member);
}

#[test]
fn a_missing_file_is_left_for_etcd_to_refuse() {
    let mut member = member();
    assert_refused_alike(member.command(&[&etcd(), "--config-file=/no/such"]), "open /no/such");
    assert_warns(&member);
}
