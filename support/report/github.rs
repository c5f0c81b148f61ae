//! A report's faults as GitHub Actions shows them: annotations on the lines that declare the hooks.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use itertools::Itertools;

use super::{Annotation, Report};
use crate::domain::{group_by, handler::Handler, text};

/// GitHub shows no more errors of one step.
const MOST: usize = 10;

/// A file of the checkout, and a line.
type Place = Option<(PathBuf, usize)>;

/// The workflow commands. A fault that several releases share gets one, and so do the hooks of a fault if there is no room.
pub(crate) fn write(report: &Report, checkout: &Path) -> Vec<String> {
    let faults = group_by(&report.annotations, |it| (it.diagnostic.rule.id, &it.diagnostic.key, places(it, checkout)));
    let commands = |for_each_fault: usize| {
        let placed = faults
            .iter()
            .flat_map(|((.., places), alike)| places.iter().take(for_each_fault).map(move |it| (it, alike)));
        placed.map(|(place, alike)| command(place, alike)).collect_vec()
    };
    let mut lines = (2..=MOST).rev().map(commands).find(|lines| lines.len() <= MOST).unwrap_or_else(|| commands(1));
    if lines.len() > MOST {
        let more = lines.split_off(MOST - 1).len();
        lines.push(format!("::error title=hooktrace::{more} more faults are in the job's summary"));
    }
    lines
}

fn places(annotation: &Annotation, checkout: &Path) -> Vec<Place> {
    let inside = |file: &Path| Some(file.canonicalize().ok()?.strip_prefix(checkout).ok()?.to_owned());
    let declared = |hook: &Arc<Handler>| {
        let in_its_root =
            hook.plugin_source.as_ref().or(annotation.root.as_ref()).and_then(|root| inside(&root.join(&hook.origin)));
        let in_its_own_file = in_its_root.or_else(|| inside(hook.origin.as_ref())).zip(hook.line.or(Some(1)));
        in_its_own_file.or_else(|| hook.excerpt.as_ref().and_then(|it| Some((inside(it.file.as_ref())?, it.line))))
    };
    let places = annotation.diagnostic.hooks.iter().filter_map(declared).unique().map(Some).collect_vec();
    if places.is_empty() { vec![annotation.file.as_deref().and_then(inside).zip(Some(1))] } else { places }
}

fn command(place: &Place, alike: &[&Annotation]) -> String {
    // A runner reads `%`, and a line's end, as its own.
    let escaped = |text: &str| text::for_a_log(text).replace('%', "%25").replace('\n', "%0A");
    let property = |text: &str| escaped(text).replace(':', "%3A").replace(',', "%2C");
    let place = place.as_ref().map(|(file, line)| format!("file={},line={line},", property(&file.to_string_lossy())));
    let (diagnostic, scopes) = (&alike[alike.len() - 1].diagnostic, alike.iter().map(|it| &it.scope).join(", "));
    let title = property(&format!("{} ({})", diagnostic.label(), text::one_line(&scopes, 200)));
    let message = escaped(&format!("{}\n{}", diagnostic.summary(), diagnostic.detail()));
    format!("::error {}title={title}::{message}", place.unwrap_or_default())
}
