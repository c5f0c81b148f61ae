//! A report as JUnit XML.

use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{Report, Test, TestStatus};
use crate::domain::{
    error::{Context, Result},
    text::printable,
};

pub(crate) fn write(report: &Report) -> Result<String> {
    let mut suite = TestSuite::new("hooktrace");
    suite.add_test_cases(report.tests.iter().map(case));
    quick_junit::Report::new("hooktrace").add_test_suite(suite).to_string().context("cannot write JUnit XML")
}

fn case(test: &Test) -> TestCase {
    let told = |mut status: TestCaseStatus, message: &str, detail: &str| {
        status.set_message(printable(message.lines().next().unwrap_or_default())).set_description(printable(detail));
        status
    };
    let status = match &test.status {
        TestStatus::Passed => TestCaseStatus::success(),
        TestStatus::Skipped(reason) => told(TestCaseStatus::skipped(), reason, reason),
        TestStatus::Error(reason) => told(TestCaseStatus::non_success(NonSuccessKind::Error), reason, reason),
        TestStatus::Failed { kind, message, detail } => {
            let mut status = told(TestCaseStatus::non_success(NonSuccessKind::Failure), message, detail);
            status.set_type(kind.as_str());
            status
        }
    };
    let mut case = TestCase::new(printable(&test.name), status);
    case.set_classname(printable(&test.group)).set_system_out(printable(&test.output));
    case.time = test.seconds.map(Duration::from_secs_f64);
    case
}
