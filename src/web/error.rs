//! An error as the API gives it: a status, and a message for a person.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use nac::session;

use crate::frontend::{Failure, UnknownName};

pub struct ApiError {
    status: StatusCode,
    message: String,
}

impl ApiError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::json!({"error": self.message})
    }
}

impl<E: Into<anyhow::Error>> From<E> for ApiError {
    fn from(error: E) -> Self {
        let error = error.into();
        let Failure { message, code } = Failure::from(&error);
        let is_unknown_session = matches!(error.downcast_ref(), Some(session::Error::NotFound(_)));
        let status = if is_unknown_session || error.is::<UnknownName>() {
            StatusCode::NOT_FOUND
        } else if code == Failure::USAGE {
            StatusCode::BAD_REQUEST
        } else {
            StatusCode::INTERNAL_SERVER_ERROR
        };
        Self { status, message }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.status, Json(self.json())).into_response()
    }
}
