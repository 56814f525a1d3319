//! Models' Markdown as HTML that can do nothing: it has no tag of theirs, no link, and nothing to load.

use nac::text::inert;
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

/// The only HTML that the page takes as markup. Everything else reaches it as text.
pub fn html(markdown: &str) -> String {
    let markdown = inert(markdown);
    let mut events = vec![];
    let mut addresses = vec![];
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    for event in Parser::new_ext(&markdown, options) {
        let safe = match event {
            Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
            Event::Start(Tag::HtmlBlock | Tag::CodeBlock(_)) => Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)),
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                addresses.push(dest_url);
                continue;
            }
            // An address is shown beside its text, for a person to judge.
            Event::End(TagEnd::Link | TagEnd::Image) => match addresses.pop() {
                Some(address) if events.last() != Some(&Event::Text(address.clone())) => {
                    Event::Text(format!(" ({address})").into())
                }
                _ => continue,
            },
            // Alignment would be an inline style, which the content policy forbids.
            Event::Start(Tag::Table(_)) => Event::Start(Tag::Table(vec![])),
            Event::Start(Tag::Heading { level, .. }) => {
                Event::Start(Tag::Heading { level: demoted(level), id: None, classes: vec![], attrs: vec![] })
            }
            Event::End(TagEnd::Heading(level)) => Event::End(TagEnd::Heading(demoted(level))),
            other => other,
        };
        events.push(safe);
    }
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events.into_iter());
    html
}

/// Below the page's own headings.
fn demoted(level: HeadingLevel) -> HeadingLevel {
    HeadingLevel::try_from(level as usize + 3).unwrap_or(HeadingLevel::H6)
}
