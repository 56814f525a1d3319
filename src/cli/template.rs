//! `nac template`.

use anyhow::Result;
use nac::job::{Loader, Template, Update};

use super::approval;
use super::print::{self, BAD, BOLD, DIM, GOOD, PLAIN, WARN, paint};
use crate::frontend::Folders;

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
    Update(SourceArgs),
    /// Show what sources would run, and approve them
    Approve(SourceArgs),
}

#[derive(clap::Args)]
pub struct SourceArgs {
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

pub fn template(command: TemplateCommand, folders: &Folders) -> Result<u8> {
    let loader = &folders.runtime()?.loader();
    match command {
        TemplateCommand::Ls { json } => ls(loader, json)?,
        TemplateCommand::Add { address, consent } => show_update(loader, &loader.add_source(&address)?, &consent)?,
        TemplateCommand::Update(args) => {
            for name in args.names(loader)? {
                show_update(loader, &loader.update_source(&name)?, &args.consent)?;
            }
        }
        TemplateCommand::Approve(args) => {
            for name in args.names(loader)? {
                let Some(review) = loader.review_source(&name)? else {
                    print::err(paint(PLAIN, format_args!("`{name}` is approved already.")));
                    continue;
                };
                if !approval::ask(&review, args.consent.yes)? {
                    return Err(review.refusal().help("answer yes at a terminal, or pass `--yes`").into());
                }
            }
        }
    }
    Ok(0)
}

impl SourceArgs {
    fn names(&self, loader: &Loader) -> Result<Vec<String>> {
        let all = loader.sources()?;
        anyhow::ensure!(
            !all.is_empty(),
            "this project has no template sources; add one with `nac template add GIT-URL`"
        );
        match &self.source {
            Some(name) => Ok(vec![name.clone()]),
            None => Ok(all.into_iter().map(|(name, _)| name).collect()),
        }
    }
}

fn show_update(loader: &Loader, Update { name, before, after, diff, .. }: &Update, consent: &Consent) -> Result<()> {
    for line in diff.lines() {
        let style = match line.chars().next() {
            Some('+') => GOOD,
            Some('-') => BAD,
            _ => PLAIN,
        };
        print::out(paint(style, line));
    }
    let commit = &after.commit;
    let templates = after.templates.join(", ");
    let message = match before {
        Some(before) if before == after => format!("`{name}` is up to date, at {commit:.12}."),
        Some(before) => {
            format!("Moved `{name}` from {:.12} to {commit:.12}. Commit .nac/templates.lock.", before.commit)
        }
        None => format!("Added `{name}` at {commit:.12}, with {templates}. Commit .nac/templates.lock."),
    };
    print::err(paint(PLAIN, message));
    if let Some(review) = loader.review_source(name)?
        && !approval::ask(&review, consent.yes)?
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
        for param in &params {
            print::out(paint(PLAIN, format_args!("    {param}")));
        }
        if let Some(problem) = &problem {
            print::out(paint(WARN, print::indent(problem, "    ")));
        }
    }
    Ok(())
}
