//! Results as JUnit XML.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::case::{Case, Ending};
use crate::{
    error::{Context, Result},
    text::printable,
};

pub(crate) fn xml(cases: &[Case]) -> Result<String> {
    let mut suite = TestSuite::new("hooktrace");
    suite.add_test_cases(cases.iter().map(test_case));
    let mut report = Report::new("hooktrace");
    report.add_test_suite(suite).to_string().context("cannot write JUnit XML")
}

fn test_case(case: &Case) -> TestCase {
    let mut status = match case.result {
        Ending::Passed | Ending::Blessed => TestCaseStatus::success(),
        Ending::Skipped => TestCaseStatus::skipped(),
        Ending::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Ending::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    let message =
        case.faults.first().map_or(case.report.lines().next().unwrap_or_default(), |finding| &finding.summary);
    status.set_message(printable(message)).set_description(printable(&case.report));
    if let Some(finding) = case.faults.first() {
        status.set_type(finding.fault.to_string());
    }
    let mut test = TestCase::new(printable(&case.title()), status);
    test.set_classname(printable(&case.file)).set_time(Duration::from_secs_f64(case.seconds));
    test.set_system_out(printable(&format!("{}\n{}", case.trace, case.notes.join("\n"))));
    test
}
