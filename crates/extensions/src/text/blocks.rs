//! Cuts a Markdown text into headings, paragraphs and fenced code.
//!
//! A model reads lines, not rendered pages. So a fence counts at any depth, and also inside HTML and comments.

use std::ops::Range;

#[derive(Debug, PartialEq)]
pub(super) enum Block<'a> {
    Heading(Range<usize>),
    Paragraph(Range<usize>),
    Code { label: &'a str, range: Range<usize> },
}

pub(super) fn of(text: &str) -> Vec<Block<'_>> {
    let (mut blocks, mut start) = (Vec::new(), 0);
    let mut open_fence = None;
    for line in text.split_inclusive('\n') {
        let (range, content) =
            (start..start + line.len(), line.trim_start_matches([' ', '\t', '>']).trim_end());
        start = range.end;
        let label = content.trim_start_matches(['`', '~']);
        let fence = Some(&content[..content.len() - label.len()])
            .filter(|fence| fence.len() >= 3 && !label.contains('`'));
        match (open_fence, blocks.last_mut()) {
            (Some(open), _) if label.is_empty() && content.starts_with(open) => open_fence = None,
            (Some(_), Some(Block::Code { range: code, .. })) => code.end = range.end,
            _ if fence.is_some() => {
                let label = label.split_whitespace().next().unwrap_or_default();
                blocks.push(Block::Code { label, range: range.end..range.end });
                open_fence = fence;
            }
            _ if content.is_empty() => {}
            _ if content.starts_with('#') && content.trim_start_matches('#').starts_with(' ') => {
                blocks.push(Block::Heading(range))
            }
            (_, Some(Block::Paragraph(earlier))) if earlier.end == range.start => earlier.end = range.end,
            _ => blocks.push(Block::Paragraph(range)),
        }
    }
    // A fence that is never closed must not turn the rest of the text into an example.
    if let Some(Block::Code { range, .. }) = blocks.last().filter(|_| open_fence.is_some()) {
        blocks.push(Block::Paragraph(range.clone()));
    }
    blocks
}
