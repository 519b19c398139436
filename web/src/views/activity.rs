//! The log of what was done from the page.

use maud::{Markup, html};
use savepoint_manifest::printable;

use super::frame::{Refresh, frame};
use super::parts::{ago, badge, clock, date, sentence, server_address};
use super::progress;
use crate::actions::Job;
use crate::visit::Visit;

pub fn page(visit: &Visit) -> Markup {
    let jobs = visit.jobs(None, usize::MAX);
    let body = html! {
        div.head { div { h1 { "Activity" } p.lead { "What was done from this page. Scheduled work is on each server's timeline." } } }
        section.card.flush {
            @if jobs.is_empty() { p.empty { "Nothing yet." } }
            ol.timeline { @for job in &jobs { (row(job)) } }
        }
    };
    frame(visit, "Activity", Refresh::Live, body)
}

fn row(job: &Job) -> Markup {
    let (tone, words) = progress::state(job);
    html! {
        li.point.(tone) data-key=(job.id) data-time=(format!("{:.0}", job.began)) {
            span.when { (clock(job.began)) }
            div.what {
                div.badges { (badge(tone, Some(tone.icon()), words)) (progress::opener(job, &job.title)) }
                div.details {
                    a href=(server_address(&job.server_id)) title=(printable(&job.server_id)) { (printable(&job.server)) }
                    @if let Some(time) = job.point_time { span { "point of " (date(time)) } }
                }
                @if let Some((_, last)) = job.steps.last() { small { (sentence(last)) } }
            }
        }
    }
}

/// For the side of a server's page.
pub fn brief(visit: &Visit, jobs: &[Job]) -> Markup {
    html! {
        ul.brief {
            @for job in jobs {
                @let (tone, words) = progress::state(job);
                li data-key=(job.id) {
                    span.orb.(tone) { (tone.icon()) }
                    div { (progress::opener(job, &job.title)) small { (words) " · " (ago(job.began, visit)) } }
                }
            }
        }
    }
}
