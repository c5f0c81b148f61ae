//! Results as JUnit XML.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{
    case::{Case, Ending},
    check, guard,
};
use crate::{
    domain::{
        error::{Context, Result},
        text::printable,
    },
    judge::{Finding, survey::Survey},
};

fn xml(cases: impl Iterator<Item = TestCase>) -> Result<String> {
    let mut suite = TestSuite::new("hooktrace");
    suite.add_test_cases(cases);
    Report::new("hooktrace").add_test_suite(suite).to_string().context("cannot write JUnit XML")
}

fn failure(finding: &Finding, description: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
    status
        .set_message(printable(&finding.summary()))
        .set_description(printable(description))
        .set_type(finding.fault.to_string());
    status
}

fn with_reason(mut status: TestCaseStatus, reason: &str) -> TestCaseStatus {
    status.set_message(printable(reason.lines().next().unwrap_or_default())).set_description(printable(reason));
    status
}

/// A test case for each scenario, and for each row of its guard table.
pub(crate) fn of_cases(cases: &[Case]) -> Result<String> {
    xml(cases.iter().flat_map(|case| {
        let status = match (case.result, case.faults.first()) {
            (Ending::Error, _) => with_reason(TestCaseStatus::non_success(NonSuccessKind::Error), &case.report),
            (_, Some(finding)) => failure(finding, &case.report),
            (Ending::Skipped, _) => with_reason(TestCaseStatus::skipped(), &case.report),
            _ => TestCaseStatus::success(),
        };
        let mut test = TestCase::new(printable(&case.title()), status);
        test.set_classname(printable(&case.file)).set_time(Duration::from_secs_f64(case.seconds));
        test.set_system_out(printable(&format!("{}\n{}", case.trace, case.notes.join("\n"))));
        [test].into_iter().chain(case.guard.iter().flat_map(|table| guard::junit_cases(&case.title(), table)))
    }))
}

/// A test case for each hook, for each fault that is about none, and for each row of a guard table.
pub(crate) fn of_surveys(surveys: &[Survey]) -> Result<String> {
    let mut tests = Vec::new();
    for survey in surveys {
        let title = survey.title();
        for row in &survey.hooks {
            let its_own =
                |finding: &&Finding| finding.hooks.iter().any(|(_, it)| it.identity() == row.handler.identity());
            let faults: Vec<_> = survey.faults.iter().filter(its_own).collect();
            let status = match faults.first() {
                Some(first) => failure(first, &faults.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")),
                None if row.ran == 0 => {
                    with_reason(TestCaseStatus::skipped(), row.reason.as_deref().unwrap_or_default())
                }
                None => TestCaseStatus::success(),
            };
            let test =
                tests.push_mut(TestCase::new(printable(&format!("{} {}::{title}", row.event, row.hook)), status));
            test.set_classname(printable(&row.declared)).set_system_out(printable(&check::brief(row)));
        }
        let general = survey.faults.iter().filter(|finding| finding.hooks.is_empty());
        tests.extend(
            general.map(|it| TestCase::new(printable(&format!("{}::{title}", it.fault)), failure(it, &it.to_string()))),
        );
        tests.extend(survey.guard.iter().flat_map(|table| guard::junit_cases(&title, table)));
    }
    xml(tests.into_iter())
}
