//! A value over time, as inline SVG. The table below it has the same figures for a screen reader.

use jiff::Timestamp;
use maud::{Markup, html};

use savepoint_overview::fleet::words;

const WIDTH: f64 = 600.0;
const HEIGHT: f64 = 120.0;

/// One bar for each point, placed by its time, so that a gap in the backups shows. Starts at zero.
pub fn over_time(title: &str, series: &[(Timestamp, u64)], unit: fn(u64) -> String) -> Markup {
    let [(first, _), .., (last, latest)] = *series else {
        return html! {};
    };
    let most = series.iter().map(|(_, value)| *value).max().unwrap_or(0);
    let span = last.duration_since(first).as_secs_f64().max(0.001);
    let width = (WIDTH / series.len() as f64 * 0.6).clamp(0.6, 14.0);
    let bar = |(time, value): &(Timestamp, u64)| {
        let x = time.duration_since(first).as_secs_f64() / span * (WIDTH - width);
        let height = (*value as f64 / most.max(1) as f64 * HEIGHT).max(1.0);
        format!("M{x:.1} {HEIGHT}v-{height:.1}h{width:.1}V{HEIGHT}z")
    };
    let summary = format!("latest {}, largest {}", unit(latest), unit(most));
    html! {
        figure {
            figcaption { strong { (title) } span.quiet { (summary) } }
            svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } preserveAspectRatio="none" role="img"
                aria-label={ (title) " over time: " (summary) } {
                path d=(String::from_iter(series.iter().map(bar))) {}
            }
            div.axis.quiet { span { (words::date(first)) } span { (words::date(last)) } }
        }
    }
}
