//! Whether a hook's own code can be parsed. A syntax error on its stderr may be a linter's, about another file.

use std::{path::PathBuf, sync::LazyLock};

use regex::Regex;

use super::{
    Scene, Script, Signs,
    launch::{family, launches},
    shebang, start_of,
};
use crate::{
    domain::{
        handler::Handler,
        lack::{Lack, Need},
    },
    inventory::Sources,
};

const COMPILE: &str = "import sys; compile(open(sys.argv[1], 'rb').read(), sys.argv[1], 'exec')";

static SYNTAX: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)syntax ?error|unexpected eof|parse error|IndentationError|TabError")
        .expect("the pattern is valid")
});

/// A command that puts code to its interpreter's parser, and runs none of it.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct SyntaxCheck {
    pub program: PathBuf,
    pub arguments: Vec<String>,
}

impl SyntaxCheck {
    /// Whether a check that failed, and said this, did so over the code's syntax.
    pub fn is_refusal(said: &str) -> bool {
        SYNTAX.is_match(said)
    }
}

impl Sources {
    /// The checks that would tell whose syntax error `stderr` is about.
    pub fn syntax_checks(&self, handler: &Handler, stderr: &str) -> Vec<SyntaxCheck> {
        if !handler.is_a_command() || !SYNTAX.is_match(stderr) {
            return Vec::new();
        }
        let signs = &Signs { stderr, activity: &Default::default(), unparsed: &[] };
        let scene = Scene { sources: self, handler, variables: self.variables_of(handler), signs };
        let steps = scene.steps();
        let scripts: Vec<_> = launches(&steps).iter().filter_map(|launch| Script::of(launch, &scene)).collect();
        scripts.iter().filter_map(|script| scene.check_of(script)).chain([scene.check_of_the_command()]).collect()
    }
}

impl Scene<'_> {
    fn check_of(&self, script: &Script) -> Option<SyntaxCheck> {
        let options: &[&str] = match family(&script.interpreter) {
            _ if !self.names(script) => return None,
            _ if script.is_shell() => &["-n"],
            "python" => &["-I", "-S", "-c", COMPILE],
            "node" => &["--check"],
            _ => return None,
        };
        let file = self.sources.as_the_run_names(&script.file).to_string_lossy().into_owned();
        let arguments = options.iter().map(|&option| option.into()).chain([file]).collect();
        let is_a_path = script.interpreter.contains('/');
        let program = if is_a_path { self.sources.cwd.join(&script.interpreter) } else { (&script.interpreter).into() };
        Some(SyntaxCheck { program, arguments })
    }

    fn check_of_the_command(&self) -> SyntaxCheck {
        let arguments = ["-n", "-c", &self.handler.expanded_command].map(String::from).into();
        SyntaxCheck { program: "bash".into(), arguments }
    }

    pub(super) fn unparsed(&self, scripts: &[Script]) -> Option<Lack> {
        let is_broken =
            |script: &&Script| self.check_of(script).is_some_and(|check| self.signs.unparsed.contains(&check));
        let Some(script) = scripts.iter().find(is_broken) else {
            let lack = Lack { is_fatal: true, need: Need::CommandSyntax };
            return self.signs.unparsed.contains(&self.check_of_the_command()).then_some(lack);
        };
        let interpreter = family(&script.interpreter).to_owned();
        let is_for_bash = interpreter == "sh" && shebang(&start_of(&script.file)).map(family) == Some("bash");
        Some(Lack {
            is_fatal: script.is_needed,
            need: Need::Syntax { script: self.shown(&script.file), interpreter, is_for_bash },
        })
    }
}
