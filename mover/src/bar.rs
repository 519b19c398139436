//! Shows progress: a bar on a terminal, a log line now and then anywhere else.

use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use savepoint_engine::{Control, Progress, Reading};

const LOG_EVERY: Duration = Duration::from_secs(10);

pub fn show(control: Control) -> Control {
    if std::io::stderr().is_terminal() {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {eta}");
        let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::no_length().with_style(style);
        return control.with_progress(Progress::watched_by(move |now| draw(&bar, now)));
    }
    let watched = control.clone();
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(LOG_EVERY);
            watched
                .progress()
                .now()
                .inspect(|now| tracing::info!("{now}"));
        }
    });
    control
}

fn draw(bar: &ProgressBar, now: Option<Reading>) {
    match now {
        None => bar.finish_and_clear(),
        Some(Reading {
            activity,
            done: 0,
            total,
        }) => {
            bar.reset();
            bar.set_length(total);
            bar.set_message(activity);
        }
        Some(now) => bar.set_position(now.done),
    }
}
