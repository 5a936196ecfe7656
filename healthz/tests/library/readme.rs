//! rustdoc skips the README's tonic program, which needs a feature, and cargo builds the examples.

#[test]
fn the_readme_shows_the_examples_as_they_are() {
    for example in [include_str!("../../examples/axum.rs"), include_str!("../../examples/tonic.rs")]
    {
        let (header, program) = example.split_once("\n\n").unwrap();
        assert!(include_str!("../../README.md").contains(program), "{header}");
    }
}
