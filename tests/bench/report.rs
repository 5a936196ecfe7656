//! Prints the results as a Markdown table. Each cell is a median, with the quartiles in brackets.

#[derive(Clone, Copy)]
pub enum Goal {
    AtLeast(f64),
    AtMost(f64),
    None,
}

pub fn header() {
    println!("| Measure | Launcher | Beside | Ratio | Goal |\n|---|---|---|---|---|");
}

fn quantile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * share).round() as usize]
}

fn cell(values: &[f64]) -> String {
    let [low, median, high] = [0.25, 0.5, 0.75].map(|share| quantile(values, share));
    let digits = (2.0 - median.log10().floor()).clamp(0.0, 3.0) as usize;
    match values {
        [_] => format!("{median:.digits$}"),
        _ => format!("{median:.digits$} ({low:.digits$} to {high:.digits$})"),
    }
}

fn judged(goal: Goal, values: &[f64]) -> String {
    let median = quantile(values, 0.5);
    let (goal, met) = match goal {
        Goal::AtLeast(bound) => (format!("at least {bound}"), median >= bound),
        Goal::AtMost(bound) => (format!("at most {bound}"), median <= bound),
        Goal::None => return String::new(),
    };
    format!("{goal}: {}", if met { "met" } else { "**missed**" })
}

pub fn figure(measure: &str, values: &[f64], goal: Goal) {
    println!("| {measure} | {} | | | {} |", cell(values), judged(goal, values));
}

/// Each pair was measured together, so the ratio is the median of the pairs' ratios.
pub fn ratio(measure: &str, pairs: impl IntoIterator<Item = (f64, f64)>, goal: Goal) {
    let (ours, theirs): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
    let ratios: Vec<_> = ours.iter().zip(&theirs).map(|(ours, theirs)| ours / theirs).collect();
    let [ours, theirs, ratio] = [&ours, &theirs, &ratios].map(|values| cell(values));
    println!("| {measure} | {ours} | {theirs} | {ratio} | {} |", judged(goal, &ratios));
}

/// Measures both in each round, and changes which goes first, so that a drift favours neither.
pub fn in_turn<T>(
    rounds: usize,
    mut ours: impl FnMut() -> T,
    mut theirs: impl FnMut() -> T,
) -> Vec<(T, T)> {
    let round = |round: usize| {
        if round.is_multiple_of(2) {
            return (ours(), theirs());
        }
        let theirs = theirs();
        (ours(), theirs)
    };
    (0..rounds).map(round).collect()
}
