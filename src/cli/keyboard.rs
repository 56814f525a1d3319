//! Lines that the user types while a live view is being redrawn. The terminal's own echo would be drawn over, so
//! the line is kept here, for the view to show.

use std::io::{IsTerminal, Read, stdin};
use std::sync::OnceLock;

use rustix::termios::{LocalModes, OptionalActions, Termios, tcgetattr, tcgetpgrp, tcsetattr};
use tokio::sync::{Mutex, mpsc};

const ESCAPE: u8 = 0x1b;
const DELETE: u8 = 0x7f;
const BACKSPACE: u8 = 0x08;
const CTRL_U: u8 = 0x15;

/// Holds the terminal's echo off until it is dropped.
pub struct Keyboard {
    before: Option<Termios>,
    line: Vec<u8>,
    in_escape: bool,
}

impl Keyboard {
    /// The keyboard, if standard input is a terminal that this process has in the foreground.
    pub fn without_echo() -> Option<Self> {
        let mut keyboard = Self::with_echo()?;
        let before = tcgetattr(stdin()).ok()?;
        let mut quiet = before.clone();
        quiet.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
        tcsetattr(stdin(), OptionalActions::Now, &quiet).ok()?;
        keyboard.before = Some(before);
        Some(keyboard)
    }

    /// Standard input as it is, echo and all, unless it is a terminal that another process has in the foreground.
    pub fn with_echo() -> Option<Self> {
        if stdin().is_terminal() && tcgetpgrp(stdin()).ok()? != rustix::process::getpgrp() {
            return None;
        }
        Some(Self { before: None, line: vec![], in_escape: false })
    }

    /// What has been typed of the next line.
    pub fn typed(&self) -> String {
        String::from_utf8_lossy(&self.line).into()
    }

    /// Waits for a key, and returns the line if the key ends it. Nothing is lost if this is cancelled.
    async fn key(&mut self) -> Option<String> {
        let Some(byte) = bytes().lock().await.recv().await else { return std::future::pending().await };
        match byte {
            // Arrows and the like: ESC, perhaps `[` or `O` and parameters, then a final byte.
            _ if self.in_escape => self.in_escape = matches!(byte, b'[' | b'O' | b'0'..=b'?'),
            ESCAPE => self.in_escape = true,
            b'\n' | b'\r' => {
                let line = self.typed();
                self.line.clear();
                return Some(line);
            }
            DELETE | BACKSPACE => self.erase_character(),
            CTRL_U => self.line.clear(),
            0..0x20 => {}
            _ => self.line.push(byte),
        }
        None
    }

    fn erase_character(&mut self) {
        while let Some(byte) = self.line.pop() {
            let is_utf8_continuation = byte & 0xc0 == 0x80;
            if !is_utf8_continuation {
                break;
            }
        }
    }
}

/// As [`Keyboard::key`]. With no keyboard it waits for ever.
pub async fn next_key(keyboard: Option<&mut Keyboard>) -> Option<String> {
    match keyboard {
        Some(keyboard) => keyboard.key().await,
        None => std::future::pending().await,
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        if let Some(before) = &self.before {
            let _ = tcsetattr(stdin(), OptionalActions::Now, before);
        }
    }
}

/// Standard input, from the one thread that reads it: a read cannot be cancelled, so it outlives any keyboard.
fn bytes() -> &'static Mutex<mpsc::UnboundedReceiver<u8>> {
    static BYTES: OnceLock<Mutex<mpsc::UnboundedReceiver<u8>>> = OnceLock::new();
    BYTES.get_or_init(|| {
        let (sender, receiver) = mpsc::unbounded_channel();
        std::thread::spawn(move || {
            for byte in stdin().lock().bytes() {
                let Ok(byte) = byte else { break };
                if sender.send(byte).is_err() {
                    break;
                }
            }
        });
        receiver.into()
    })
}
