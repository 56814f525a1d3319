//! The live view at the foot of a terminal: what each thread of the batch is doing, and what the user is typing.

use std::time::Duration;

use console::{Term, measure_text_width, pad_str, truncate_str};
use nac::session::{self, Progress, View, Work};
use nac::text::{self, preview};

use super::appearance::Appearance;
use super::print::{self, BUSY, DIM, PLAIN, WARN, paint};

const MOST_THREADS: usize = 16;
const SPINNER: [char; 8] = ['⠋', '⠙', '⠹', '⠼', '⠴', '⠦', '⠧', '⠏'];

/// Owns the last few lines of the terminal, and wipes them when it is dropped.
#[derive(Default)]
pub struct Live {
    drawn: usize,
}

impl Live {
    /// Prints `new_lines`, which scroll away as usual, and the view beneath them.
    pub fn draw(&mut self, new_lines: &[String], view: &View, typed: Option<&str>) {
        let (rows, columns) = Term::stderr().size();
        let room = usize::from(rows).saturating_sub(4).min(MOST_THREADS);
        let width = usize::from(columns).saturating_sub(1);
        let mut lines = threads(view, room);
        lines.push(footer(view));
        if let Some(typed) = typed {
            lines.push(prompt(typed, width));
        }
        let mut output = new_lines.to_vec();
        for line in &lines {
            output.push(truncate_str(line, width, "…").into_owned());
        }
        self.wipe();
        print::err(output.join("\n"));
        self.drawn = lines.len();
    }

    pub fn wipe(&mut self) {
        if self.drawn > 0 {
            let _ = Term::stderr().write_str(&format!("\x1b[{}F\x1b[J", self.drawn));
            self.drawn = 0;
        }
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.wipe();
    }
}

/// A line for each dispatch that has not ended, the active ones first.
pub fn threads(view: &View, room: usize) -> Vec<String> {
    let all = view.batches.last().into_iter().flat_map(|batch| batch.work.values());
    let mut open: Vec<_> = all.filter(|work| !matches!(work.progress, Progress::Ended(_))).collect();
    open.sort_by_key(|work| !work.progress.is_active());
    let more = open.len().saturating_sub(room);
    open.truncate(room);
    let width = open.iter().map(|work| measure_text_width(&work.dispatch.name)).max().unwrap_or(0).min(32);
    let mut lines: Vec<_> = open.into_iter().map(|work| thread(work, width)).collect();
    if more > 0 {
        lines.push(paint(DIM, format_args!("  and {more} more")));
    }
    lines
}

fn thread(work: &Work, width: usize) -> String {
    let Work { dispatch, progress, started, step, output, spent, .. } = work;
    let name = paint(PLAIN, pad_str(&dispatch.name, width, console::Alignment::Left, Some("…")));
    let latest_output = output.lines().rfind(|line| !line.trim().is_empty());
    let step = match (progress, latest_output) {
        (Progress::Pending, _) if dispatch.threads.is_empty() => "waits for a slot".into(),
        (Progress::Pending, _) => format!("after {}", text::list(&dispatch.threads, 4)),
        (Progress::Waiting, _) => format!("waits {step}"),
        (_, Some(latest)) => format!("{} │ {latest}", preview(step, 40)),
        _ => step.clone(),
    };
    let figures = started.map(|started| {
        let time = text::duration(Duration::from_millis(session::now().saturating_sub(started)));
        format!("{time:>7} {:>7} tok", text::count(spent.usage.total()))
    });
    let step = paint(if *progress == Progress::Running { PLAIN } else { progress.icon().style }, preview(&step, 200));
    format!("  {} {name} {}  {step}", progress.sign(), paint(DIM, format_args!("{:19}", figures.unwrap_or_default())))
}

fn footer(View { summary, step, waiting, .. }: &View) -> String {
    let now = session::now();
    let time = text::duration(Duration::from_millis(summary.active + now.saturating_sub(summary.updated)));
    let doing = match waiting {
        Some(what) => paint(WARN, preview(&format!("waits {what}"), 200)),
        None => paint(PLAIN, preview(step, 60)),
    };
    let spinner = paint(BUSY, SPINNER[(now / 100) as usize % SPINNER.len()]);
    format!("{spinner} {doing} {}", paint(DIM, format_args!("· {time} · {}", summary.spent)))
}

fn prompt(typed: &str, width: usize) -> String {
    if typed.is_empty() {
        return paint(DIM, "› Type to steer; begin with @THREAD for one thread. Ctrl-C stops.");
    }
    let hidden = typed.chars().count().saturating_sub(width.saturating_sub(4));
    let visible: String = typed.chars().skip(hidden).collect();
    format!("{} {}▏", paint(BUSY, "›"), paint(PLAIN, visible.replace(['\n', '\t'], " ")))
}
