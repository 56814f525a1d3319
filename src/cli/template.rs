//! `nac template`, and asking the user to approve a source.

use std::io::{IsTerminal, stderr, stdin};

use anyhow::Result;
use nac::job::{Loader, Review, Template, Update};

use super::print::{self, BAD, BOLD, DIM, GOOD, PLAIN, WARN, paint};
use crate::frontend::Places;

#[derive(clap::Subcommand)]
pub enum TemplateCommand {
    /// List templates, with their descriptions and parameters
    Ls {
        /// Print them as JSON
        #[arg(long)]
        json: bool,
    },
    /// Add a git repository of templates, pinned in .nac/templates.lock
    Add {
        /// The repository, and the branch, tag or commit to follow
        #[arg(value_name = "GIT-URL[@REF]")]
        address: String,
        #[command(flatten)]
        consent: Consent,
    },
    /// Pin sources to their latest commits, and show what changed
    Update(Chosen),
    /// Show what sources would run, and approve them
    Approve(Chosen),
}

#[derive(clap::Args)]
pub struct Chosen {
    /// A source's name in the lock file [default: all]
    source: Option<String>,
    #[command(flatten)]
    consent: Consent,
}

#[derive(clap::Args)]
pub struct Consent {
    /// Approve without asking
    #[arg(long, short, alias = "approve")]
    yes: bool,
}

pub fn template(command: TemplateCommand, places: &Places) -> Result<u8> {
    let loader = &places.runtime()?.loader();
    match command {
        TemplateCommand::Ls { json } => ls(loader, json)?,
        TemplateCommand::Add { address, consent } => pinned(loader, &loader.add_source(&address)?, &consent)?,
        TemplateCommand::Update(chosen) => {
            for name in chosen.names(loader)? {
                pinned(loader, &loader.update_source(&name)?, &chosen.consent)?;
            }
        }
        TemplateCommand::Approve(chosen) => {
            for name in chosen.names(loader)? {
                match loader.review_source(&name)? {
                    Some(review) if !ask(&review, chosen.consent.yes)? => {
                        return Err(review.refusal().help("answer yes at a terminal, or pass `--yes`").into());
                    }
                    Some(_) => {}
                    None => print::err(paint(PLAIN, format_args!("`{name}` is approved already."))),
                }
            }
        }
    }
    Ok(0)
}

impl Chosen {
    fn names(&self, loader: &Loader) -> Result<Vec<String>> {
        let all = loader.sources()?;
        anyhow::ensure!(
            !all.is_empty(),
            "this project has no template sources; add one with `nac template add GIT-URL`"
        );
        Ok(self.source.clone().map_or_else(|| all.into_iter().map(|(name, _)| name).collect(), |name| vec![name]))
    }
}

/// Shows what a source would run, and approves it if the user says so or has said `yes` already.
pub fn ask(review: &Review, mut yes: bool) -> Result<bool> {
    print::err(paint(BOLD, format_args!("The template source {} holds:", review.title)));
    print::err(paint(PLAIN, print::indent(&review.text, "  ")));
    if !yes && stdin().is_terminal() && stderr().is_terminal() {
        print::err(paint(WARN.bold(), "Let all of this run on your machine? Type yes or no."));
        let mut answer = String::new();
        stdin().read_line(&mut answer)?;
        yes = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
    }
    if yes {
        review.approve()?;
        print::err(paint(GOOD, "Approved."));
    }
    Ok(yes)
}

fn pinned(loader: &Loader, Update { name, before, after, diff }: &Update, consent: &Consent) -> Result<()> {
    for line in diff.lines() {
        print::out(paint(
            if line.starts_with('+') {
                GOOD
            } else if line.starts_with('-') {
                BAD
            } else {
                PLAIN
            },
            line,
        ));
    }
    let commit = &after.commit;
    let templates = after.templates.join(", ");
    print::err(paint(
        PLAIN,
        match before {
            Some(before) if before == after => format!("`{name}` is up to date, at {commit:.12}."),
            Some(before) => {
                format!("Moved `{name}` from {:.12} to {commit:.12}. Commit .nac/templates.lock.", before.commit)
            }
            None => format!("Added `{name}` at {commit:.12}, with {templates}. Commit .nac/templates.lock."),
        },
    ));
    if let Some(review) = loader.review_source(name)?
        && !ask(&review, consent.yes)?
    {
        print::err(paint(WARN, "Not approved, so none of it can run yet. Approve it with `nac template approve`."));
    }
    Ok(())
}

fn ls(loader: &Loader, json: bool) -> Result<()> {
    for (name, pin) in loader.sources()? {
        match loader.review_source(&name) {
            Ok(None) => {}
            Ok(Some(review)) => {
                print::err(paint(WARN, format_args!("The source {} is not approved yet.", review.title)))
            }
            Err(problem) => {
                print::err(paint(WARN, format_args!("Not listed: {}: {}", pin.templates.join(", "), problem.message())))
            }
        }
    }
    let templates = loader.templates();
    if json {
        print::json(&templates);
        return Ok(());
    }
    for Template { name, origin, description, params, problem, .. } in templates {
        let about = paint(PLAIN, nac::text::preview(&description.unwrap_or_default(), 300));
        print::out(format_args!("{} {}  {about}", paint(BOLD, name), paint(DIM, format_args!("({origin})"))));
        params.iter().for_each(|param| print::out(paint(PLAIN, format_args!("    {param}"))));
        problem.iter().for_each(|problem| print::out(paint(WARN, print::indent(problem, "    "))));
    }
    Ok(())
}
