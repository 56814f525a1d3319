//! Random changes by parallel workers and by the user, with random kills, against a model of the files.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use rustix::process::Signal;
use serde_json::json;

use super::{JOB, committed, sh};
use crate::mock::{self, Format, Mock};
use crate::support::{Project, eventually};

const BATCHES: usize = 3;
const WORKERS: usize = 3;
/// Files in which each worker, and last the user, has a line.
const COMMON: [&str; 2] = ["one", "deep/two"];

/// Paths and their contents. A link's is `-> TARGET`.
type Files = BTreeMap<String, String>;

fn lines(words: &[String]) -> String {
    words.iter().enumerate().map(|(owner, word)| format!("{owner}:{word}\nafter {owner}\nand more {owner}\n")).collect()
}

/// Changes the line of `owner` in a common file, and gives a command that does the same however often it is run.
fn edit(random: &mut Rng, owner: usize, words: &mut [Vec<String>]) -> String {
    let file = random.usize(..COMMON.len());
    words[file][owner] = random.u32(..).to_string();
    format!("sed -i 's/^{owner}:.*/{owner}:{}/' {}", words[file][owner], COMMON[file])
}

/// The same for a path of a worker's own, which becomes a file, a folder, a link or nothing.
fn replace(random: &mut Rng, worker: usize, files: &mut Files) -> String {
    let path = format!("own-{worker}-{}", random.u8(..2));
    let word = random.u32(..);
    files.retain(|known, _| !known.starts_with(&path));
    let make = match random.u8(..4) {
        0 => {
            files.insert(path.clone(), format!("{word}\n"));
            format!("echo {word} >{path}")
        }
        1 => {
            files.extend((0..20).map(|index| (format!("{path}/in/{index}"), format!("{word}\n"))));
            format!("mkdir -p {path}/in; for i in {{0..19}}; do echo {word} >{path}/in/$i; done")
        }
        2 => {
            files.insert(path.clone(), format!("-> {word}"));
            format!("ln -s {word} {path}")
        }
        _ => "true".into(),
    };
    format!("rm -rf {path}; {make}")
}

fn on_disk(project: &Project) -> Files {
    let listed = sh(project, "find . -name .git -prune -o ! -type d ! -name job.yaml -printf '%P\n'");
    let content = |path: &str| match project.path(path).read_link() {
        Ok(target) => format!("-> {}", target.display()),
        Err(_) => project.read(path),
    };
    listed.lines().map(|path| (path.to_owned(), content(path))).collect()
}

fn trial(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let mut words = vec![vec!["start".to_owned(); WORKERS + 1]; COMMON.len()];
    let start = lines(&words[0]);
    let mut files = Files::new();
    let mut commands = BTreeMap::new();
    for batch in 0..BATCHES {
        for worker in 0..WORKERS {
            // Half of a `sed -i` that was killed is the worker's own rubbish.
            let steps = [edit(&mut random, worker, &mut words), replace(&mut random, worker, &mut files)];
            let command = format!("rm -f sed* deep/sed*; {}; echo over-$((6*7))", steps.join("; "));
            commands.insert(format!("<{batch}-{worker}>"), command);
        }
    }
    let mock = Mock::start(Format::Chat, move |seen| {
        let dispatch = |worker| json!({"name": format!("w{}-{worker}", seen.turn()), "action": format!("<{}-{worker}>", seen.turn())});
        let text = seen.text();
        let command = commands.iter().find(|(action, _)| text.contains(*action)).map(|(_, command)| command);
        mock::Answer::Reply(match command {
            _ if seen.offers("thread") && seen.turn() < BATCHES => mock::calls("thread", (0..WORKERS).map(dispatch)),
            Some(command) if !seen.offers("thread") && !text.contains("over-42") => {
                mock::call("shell", json!({"command": command}))
            }
            _ => mock::say("Done."),
        })
    });
    let project = committed(Project::served(JOB, &mock).file(COMMON[0], &start).file(COMMON[1], &start));

    let mut words_of = "job job.yaml --json";
    loop {
        let run = project.spawn(words_of);
        let wanted = random.usize(4..60);
        eventually("events", || {
            let printed = run.so_far().stdout;
            printed.lines().count() >= wanted || printed.contains("\"run_ended\"")
        });
        std::thread::sleep(Duration::from_micros(random.u64(..30_000)));
        let has_ended = run.so_far().stdout.contains("\"run_ended\"");
        if has_ended {
            run.wait().exits(0);
            project.nac("log").never_says("sent back").never_says("Work is held").never_says("overlaps");
            break;
        }
        run.signal(Signal::KILL);
        run.wait();
        eventually("its processes to end", || project.processes().is_empty());
        // Before uncommitted files are copied, any edit of the user's to one may count as an overlap.
        let trees = "cd $NAC_HOME/sessions/*/trees 2>/dev/null || exit 0
            for id in $(cat t/*/tree.json | grep -o '\"origin\":{\"id\":[0-9]*' | tr -dc '0-9\n'); do
                test -e origins/$id/survey.json || echo unsurveyed; done";
        if sh(&project, trees).is_empty() {
            sh(&project, &edit(&mut random, WORKERS, &mut words));
        }
        words_of = "resume --json";
    }

    let common = |words: &[Vec<String>]| {
        Vec::from_iter(COMMON.iter().zip(words).map(|(name, words)| (name.to_string(), lines(words))))
    };
    files.extend(common(&words));
    assert_eq!(on_disk(&project), files, "seed {seed}");
    let left = format!(
        "cd {}/trees; find t layers staged origins -mindepth 1 2>/dev/null || true",
        project.session().display()
    );
    assert_eq!(sh(&project, &left), "", "seed {seed}");

    project.nac("undo").exits(0);
    words.iter_mut().for_each(|words| words[..WORKERS].fill("start".into()));
    assert_eq!(on_disk(&project), Files::from_iter(common(&words)), "seed {seed}");
}

#[test]
fn whatever_is_killed_each_change_lands_once_and_undo_leaves_the_users() {
    let first = std::env::var("NAC_TEST_SEED").map_or(0, |seed| seed.parse().unwrap());
    (first..first + 5).for_each(trial);
}
