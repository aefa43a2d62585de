//! Turns a byte offset into a line and a column.

/// A position in a text. A line ends with `\n`, `\r\n` or `\r`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub offset: usize,
    /// The offset at which the line starts.
    pub line_start: usize,
    /// The first line is 1.
    pub line: usize,
    /// Columns count characters, and the first is 1.
    pub column: usize,
}

impl Position {
    pub const START: Self = Self { offset: 0, line_start: 0, line: 1, column: 1 };

    /// Moves forward to `offset`. It reads only the text in between, so many sorted offsets cost one pass.
    #[must_use]
    pub fn advance(mut self, text: &str, offset: usize) -> Self {
        let (from, offset) = (self.offset, text.floor_char_boundary(offset).max(self.offset));
        for at in memchr::memchr2_iter(b'\n', b'\r', &text.as_bytes()[from..offset]).map(|at| from + at) {
            self.line += usize::from(!text[at..].starts_with("\r\n"));
            (self.line_start, self.column) = (at + 1, 1);
        }
        self.column += text[from.max(self.line_start)..offset].chars().count();
        Self { offset, ..self }
    }
}
