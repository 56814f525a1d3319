//! An error as the API gives it: a status, and a message for a person.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use nac::session;

use crate::frontend::{Failure, UnknownName};

pub struct Refusal {
    status: StatusCode,
    message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::json!({"error": self.message})
    }
}

impl<E: Into<anyhow::Error>> From<E> for Refusal {
    fn from(error: E) -> Self {
        let error = error.into();
        let Failure { message, code } = Failure::from(&error);
        let status = match error.downcast_ref() {
            Some(session::Error::NotFound(_)) => StatusCode::NOT_FOUND,
            _ if error.is::<UnknownName>() => StatusCode::NOT_FOUND,
            _ if code == 2 => StatusCode::BAD_REQUEST,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self { status, message }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, Json(self.json())).into_response()
    }
}
