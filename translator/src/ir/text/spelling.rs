//! Rows of dotted words, such as `load.global.b32`. One table gives both how a thing is written and how it is read.

/// Something that is written as some words of a row.
pub trait Spelling: Copy {
    fn write(self, words: &mut Vec<String>);

    /// Takes its words from the front. After a failure, any number of words may be gone.
    #[cfg(test)]
    fn read(words: &mut &[&str]) -> Option<Self>;

    fn spelled(self) -> String {
        let mut words = Vec::new();
        self.write(&mut words);
        words.join(".")
    }

    #[cfg(test)]
    fn from_spelling(row: &str) -> Option<Self> {
        let words: Vec<_> = row.split('.').collect();
        let mut rest = &words[..];
        Self::read(&mut rest).filter(|_| rest.is_empty())
    }
}

/// Takes the first word if `parse` accepts it.
#[cfg(test)]
pub fn take<T>(words: &mut &[&str], parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
    let (first, rest) = words.split_first()?;
    let parsed = parse(first)?;
    *words = rest;
    Some(parsed)
}

#[cfg(test)]
pub fn take_word(words: &mut &[&str], expected: &str) -> bool {
    take(words, |word| (word == expected).then_some(())).is_some()
}

/// Takes nothing unless it succeeds.
#[cfg(test)]
pub fn optional<T>(words: &mut &[&str], read: impl FnOnce(&mut &[&str]) -> Option<T>) -> Option<T> {
    let mut rest = *words;
    let found = read(&mut rest)?;
    *words = rest;
    Some(found)
}

/// Implements [`Spelling`] from a line for each variant. The left side serves as a pattern and as an expression, so
/// the compiler refuses a table that lacks a variant or a field. The right side lists the parts of the row:
///
/// | part | is written as |
/// | --- | --- |
/// | `"word"` | that word |
/// | `field` | the field's own spelling |
/// | `(field if "word")` | the word if the field is true, and else nothing |
/// | `(field unless DEFAULT)` | the field's spelling, or nothing if it has that value |
macro_rules! spell {
    ($ty:ty: $($($path:ident)::+ $(($($tuple:tt)*))? $({$($fields:tt)*})? => [$($part:tt)*],)+) => {
        impl Spelling for $ty {
            fn write(self, words: &mut Vec<String>) {
                match self {
                    $($($path)::+ $(($($tuple)*))? $({$($fields)*})? => {
                        $(spell!(@write words $part);)*
                    })+
                }
            }

            #[cfg(test)]
            fn read(words: &mut &[&str]) -> Option<Self> {
                None$(.or_else(|| super::spelling::optional(words, |words| {
                    $(spell!(@read words $part);)*
                    Some($($path)::+ $(($($tuple)*))? $({$($fields)*})?)
                })))+
            }
        }
    };

    (@write $words:ident $word:literal) => { $words.push($word.to_owned()) };
    (@write $words:ident $field:ident) => { $field.write($words) };
    (@write $words:ident ($field:ident if $word:literal)) => { if $field { $words.push($word.to_owned()) } };
    (@write $words:ident ($field:ident unless $default:expr)) => { if $field != $default { $field.write($words) } };

    (@read $words:ident $word:literal) => { super::spelling::take_word($words, $word).then_some(())? };
    (@read $words:ident $field:ident) => { let $field = Spelling::read($words)?; };
    (@read $words:ident ($field:ident if $word:literal)) => { let $field = super::spelling::take_word($words, $word); };
    (@read $words:ident ($field:ident unless $default:expr)) => {
        let $field = super::spelling::optional($words, Spelling::read).unwrap_or($default);
    };
}
pub(super) use spell;

/// Implements [`Spelling`] for types that are one word, from a function each way.
macro_rules! spell_as_word {
    ($($ty:ty),+: $write:expr, $read:expr) => {$(
        impl Spelling for $ty {
            fn write(self, words: &mut Vec<String>) {
                let write: fn($ty) -> String = $write;
                words.push(write(self));
            }

            #[cfg(test)]
            fn read(words: &mut &[&str]) -> Option<Self> {
                super::spelling::take(words, $read)
            }
        }
    )+};
}
pub(super) use spell_as_word;
