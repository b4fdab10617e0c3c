//! Splits source text into lines of tokens.

#[derive(Clone, PartialEq)]
pub enum Token<'a> {
    Name(&'a str),
    /// Without its sign.
    Number(&'a str),
    Text(String),
    Mark(u8),
}

/// A statement, which brackets may spread over several lines of the file.
pub struct Line<'a> {
    pub number: u32,
    pub indent: usize,
    pub tokens: Vec<Token<'a>>,
}

pub fn lines(source: &str) -> Vec<Line<'_>> {
    let mut lines = Vec::<Line>::new();
    let mut depth = 0_usize;
    for (number, text) in (1..).zip(source.lines()) {
        let mut rest = text.trim_start();
        if depth == 0 {
            lines.push(Line { number, indent: text.len() - rest.len(), tokens: Vec::new() });
        }
        while let (Some(line), Some(token)) = (lines.last_mut(), next_token(&mut rest)) {
            match token {
                Token::Mark(b'(' | b'[' | b'{') => depth += 1,
                Token::Mark(b')' | b']' | b'}') => depth = depth.saturating_sub(1),
                _ => {}
            }
            line.tokens.push(token);
        }
    }
    lines.retain(|line| !line.tokens.is_empty());
    lines
}

fn next_token<'a>(rest: &mut &'a str) -> Option<Token<'a>> {
    *rest = rest.trim_start();
    let bytes = rest.as_bytes();
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii();
    let mut take_while = |holds: &dyn Fn(usize) -> bool| {
        let taken;
        (taken, *rest) =
            rest.split_at((1..bytes.len()).find(|&at| !holds(at)).unwrap_or(bytes.len()));
        taken
    };
    Some(match *bytes.first()? {
        b'#' => return None,
        b'0'..=b'9' => Token::Number(take_while(&|at| {
            is_word(bytes[at]) || matches!(bytes[at - 1..=at], [_, b'.'] | [b'e', b'+' | b'-'])
        })),
        first if is_word(first) => Token::Name(take_while(&|at| is_word(bytes[at]))),
        b'"' | b'\'' => {
            let (text, length) = quoted(bytes)?;
            *rest = rest.get(length..)?;
            Token::Text(text)
        }
        mark => {
            *rest = &rest[1..];
            Token::Mark(mark)
        }
    })
}

/// The string that `bytes` start with, and its length in the source. Bytes outside ASCII come as
/// octal escapes.
fn quoted(bytes: &[u8]) -> Option<(String, usize)> {
    let mut text = Vec::new();
    let mut at = 1;
    loop {
        let (byte, length) = match *bytes.get(at..)? {
            [quote, ..] if quote == bytes[0] => {
                return Some((String::from_utf8_lossy(&text).into_owned(), at + 1));
            }
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', ..] => {
                ((high & 7) << 6 | (middle & 7) << 3 | low & 7, 4)
            }
            // Where `char` is signed, PyTorch counts these digits down from zero.
            [b'\\', high @ (b'.' | b'/' | b'0'), middle, low, ..]
                if [middle, low].iter().all(|digit| (b')'..=b'0').contains(digit)) =>
            {
                (((b'0' - high) << 6 | (b'0' - middle) << 3 | (b'0' - low)).wrapping_neg(), 4)
            }
            [b'\\', letter, ..] => (
                b"abtnvfr"
                    .iter()
                    .position(|&known| known == letter)
                    .map_or(letter, |code| code as u8 + 7),
                2,
            ),
            [byte, ..] => (byte, 1),
            [] => return None,
        };
        text.push(byte);
        at += length;
    }
}
