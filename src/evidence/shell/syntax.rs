//! Flattens a shell call into its simple commands, in the order in which they start.
//!
//! The grammar's tree does not follow the shell's precedence: it hangs the redirect and the pipe of
//! `a && b 2>&1 | c` on the whole list. So only the order of commands and operators is taken from it.

use std::ops::ControlFlow;

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::launchers;
use super::word::{Word, source_of, texts};

const MAX_SOURCE_BYTES: usize = 512 * 1024;
const MAX_DEPTH: usize = 64;
const MAX_COMMANDS: usize = 1000;
/// The parser reports progress every hundred operations or so, which bounds it without a clock.
const MAX_PROGRESS_REPORTS: usize = 2000;
/// Longer than this, a folder is treated as unknown, since each command keeps a copy.
const MAX_FOLDER_BYTES: usize = 4096;

/// The operator after a command.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Operator {
    /// `;`, a newline, or the end.
    #[default]
    Then,
    And,
    Or,
    Pipe,
    Background,
}

/// A simple command without its wrappers.
#[derive(Debug, Clone, Default)]
pub struct Command {
    /// Empty for a bare redirect, or a `[ ... ]`.
    pub words: Vec<Word>,
    /// The files that the command's output is redirected to.
    pub outputs: Vec<Redirect>,
    /// The command's heredoc or here-string.
    pub input: Option<String>,
    /// Where the command runs, relative to the call's folder. Unknown after a `cd "$dir"`.
    pub folder: Option<String>,
    pub operator: Operator,
    /// Whether the command may not run although everything before it succeeds.
    pub is_conditional: bool,
    pub is_repeated: bool,
    /// Whether the command is inside `$(...)`.
    pub is_substituted: bool,
    /// Whether the command's exit code is negated, or consumed by an `if` or a loop.
    pub is_status_hidden: bool,
    pub is_detached: bool,
}

#[derive(Debug, Clone)]
pub struct Redirect {
    pub path: Word,
    pub appends: bool,
}

impl Command {
    pub fn redirects_to_file(&self) -> bool {
        self.outputs.iter().any(|output| !output.path.text.starts_with("/dev/"))
    }
}

pub struct Parsed {
    pub commands: Vec<Command>,
    /// False after a syntax error or a limit. `commands` then has only the part that could be parsed.
    pub is_understood: bool,
    /// The words that each variable is given, by an assignment or by a `for` loop, in order.
    pub variables: Vec<(String, Vec<Word>)>,
    /// The shell's folder at the end of the call, as in [`Command::folder`].
    pub folder: Option<String>,
    /// Shared by nested `sh -c` scripts, each of which is parsed separately.
    bytes_left: usize,
}

pub fn parse(source: &str) -> Parsed {
    let mut parsed = Parsed {
        commands: Vec::new(),
        is_understood: true,
        variables: Vec::new(),
        folder: Some(String::new()),
        bytes_left: 2 * MAX_SOURCE_BYTES,
    };
    parsed.script(source, Context::default());
    parsed
}

fn syntax_tree(source: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let mut reports = 0;
    let mut limit = |_: &ParseState| {
        reports += 1;
        if reports > MAX_PROGRESS_REPORTS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    // The grammar's scanner hands whole characters to C's `isdigit`, which reads out of bounds past the first 256.
    // So each such byte is replaced by a comma, which to a shell is also just a part of a word.
    let ascii: Vec<u8> = source.bytes().map(|byte| if byte.is_ascii() { byte } else { b',' }).collect();
    let mut read = |offset: usize, _| ascii.get(offset..).unwrap_or_default();
    parser.parse_with_options(&mut read, None, Some(ParseOptions::new().progress_callback(&mut limit)))
}

/// What the enclosing constructs mean for a command.
#[derive(Clone, Copy, Default)]
struct Context {
    depth: usize,
    is_conditional: bool,
    is_repeated: bool,
    is_substituted: bool,
    is_status_hidden: bool,
}

impl Parsed {
    fn script(&mut self, source: &str, context: Context) {
        let kept = &source[..source.floor_char_boundary(MAX_SOURCE_BYTES.min(self.bytes_left))];
        self.bytes_left -= kept.len();
        let Some(tree) = syntax_tree(kept) else {
            self.is_understood = false;
            return;
        };
        self.is_understood &= kept.len() == source.len() && !tree.root_node().has_error();
        self.visit(tree.root_node(), kept, context);
    }

    fn visit(&mut self, node: Node, source: &str, outer: Context) {
        if outer.depth > MAX_DEPTH || self.commands.len() >= MAX_COMMANDS {
            self.is_understood = false;
            return;
        }
        let mut context = Context { depth: outer.depth + 1, ..outer };
        self.record_variable(node, source);
        match node.kind() {
            "command" => return self.command(node, &[], source, context),
            "redirected_statement" => return self.redirected(node, source, context),
            "test_command" => {
                self.substitutions(node, source, context);
                return self.push(Command::default(), context);
            }
            "if_statement" | "case_statement" | "function_definition" => context.is_conditional = true,
            "for_statement" | "c_style_for_statement" | "while_statement" => context.is_repeated = true,
            "command_substitution" | "process_substitution" => context.is_substituted = true,
            "negated_command" => context.is_status_hidden = true,
            _ => {}
        }
        context.is_status_hidden |=
            context.is_repeated || context.is_substituted || node.kind() == "if_statement";
        let is_subshell = matches!(node.kind(), "subshell" | "command_substitution" | "process_substitution");
        if is_subshell {
            // A `cd` in a subshell ends with the subshell.
            let folder_outside = self.folder.clone();
            self.sequence(&operands(node), source, context);
            self.folder = folder_outside;
        } else {
            self.sequence(&operands(node), source, context);
        }
    }

    fn record_variable(&mut self, node: Node, source: &str) {
        let name = match node.kind() {
            "variable_assignment" => node.child_by_field_name("name"),
            "for_statement" => node.child_by_field_name("variable"),
            _ => None,
        };
        if let Some(name) = name
            && self.variables.len() < MAX_COMMANDS
        {
            self.variables.push((source_of(name, source).to_owned(), words_in(node, "value", source)));
        }
    }

    /// Visits statements, and records the operators between them.
    fn sequence(&mut self, nodes: &[Node], source: &str, context: Context) {
        let mut statement_start = self.commands.len();
        let mut is_fallback = false;
        for &node in nodes {
            let operator = match node.kind() {
                "&&" => Operator::And,
                "||" => Operator::Or,
                "|" | "|&" => Operator::Pipe,
                "&" => Operator::Background,
                _ if node.is_named() => {
                    statement_start = self.commands.len();
                    let is_conditional = context.is_conditional || std::mem::take(&mut is_fallback);
                    self.visit(node, source, Context { is_conditional, ..context });
                    continue;
                }
                _ => continue,
            };
            is_fallback = operator == Operator::Or;
            if operator == Operator::Background {
                for command in &mut self.commands[statement_start..] {
                    command.is_detached = true;
                }
            }
            if let Some(last) = self.commands.last_mut() {
                last.operator = operator;
            }
        }
    }

    fn redirected(&mut self, node: Node, source: &str, context: Context) {
        let body = node.child_by_field_name("body");
        let mut redirects: Vec<_> =
            node.named_children(&mut node.walk()).filter(|&c| Some(c) != body).collect();
        // The rest of a heredoc's first line is parsed as part of the heredoc.
        let mut continuation = Vec::new();
        for heredoc in redirects.clone().into_iter().filter(|node| node.kind() == "heredoc_redirect") {
            redirects.extend(heredoc.children_by_field_name("redirect", &mut heredoc.walk()));
            continuation.extend(heredoc.children(&mut heredoc.walk()).filter(|n| n.kind() == "pipeline"));
            continuation.extend(heredoc.child_by_field_name("operator"));
            continuation.extend(heredoc.child_by_field_name("right"));
        }
        match body {
            Some(body) if body.kind() == "command" => self.command(body, &redirects, source, context),
            _ => {
                let start = self.commands.len();
                if let Some(body) = body {
                    self.visit(body, source, context);
                }
                if self.commands.len() == start {
                    self.push(Command::default(), context);
                }
                if let Some(last) = self.commands.last_mut() {
                    for &redirect in &redirects {
                        apply_redirect(last, redirect, source);
                    }
                }
            }
        }
        self.sequence(&continuation, source, context);
    }

    fn command(&mut self, node: Node, outer_redirects: &[Node], source: &str, context: Context) {
        let mut command = Command::default();
        for child in node.named_children(&mut node.walk()).chain(outer_redirects.iter().copied()) {
            match child.kind() {
                "subshell" => return self.visit(child, source, context),
                "file_redirect" | "heredoc_redirect" | "herestring_redirect" => {
                    apply_redirect(&mut command, child, source);
                }
                "variable_assignment" | "comment" => {}
                _ => command.words.push(Word::read(child, source)),
            }
            self.substitutions(child, source, context);
        }
        let (words, is_detached) = launchers::without_wrappers(&command.words);
        let command = Command { words, is_detached, ..command };
        match launchers::nested_script(&command) {
            Some(script) => self.nested(&script, command, context),
            None => self.push(command, context),
        }
    }

    /// Replaces `sh -c SCRIPT` with the script's commands.
    fn nested(&mut self, script: &str, shell: Command, context: Context) {
        let start = self.commands.len();
        let folder = self.folder.clone();
        self.script(script, context);
        self.folder = folder;
        let inner = &mut self.commands[start..];
        for command in inner.iter_mut() {
            command.is_detached |= shell.is_detached;
        }
        if let Some(last) = inner.last_mut().filter(|last| last.folder == self.folder) {
            last.outputs.extend(shell.outputs);
        }
    }

    /// Visits the `$(...)` inside a word or a redirect.
    fn substitutions(&mut self, node: Node, source: &str, context: Context) {
        if memchr::memchr2(b'(', b'`', source_of(node, source).as_bytes()).is_none() {
            return;
        }
        let mut pending = vec![node];
        while let Some(node) = pending.pop() {
            match node.kind() {
                "command_substitution" | "process_substitution" => self.visit(node, source, context),
                "heredoc_redirect" => pending.extend(heredoc_body(node)),
                _ => {
                    let start = pending.len();
                    pending.extend(node.named_children(&mut node.walk()));
                    pending[start..].reverse();
                }
            }
        }
    }

    fn push(&mut self, command: Command, context: Context) {
        let folder = self.folder.clone();
        if let ["cd" | "pushd" | "popd", ..] = texts(&command.words)[..] {
            let target = command.words[1..].iter().find(|word| !word.text.starts_with('-'));
            self.folder = target
                .and_then(|target| target.path_from(folder.as_deref()))
                .filter(|path| !context.is_conditional && path.len() <= MAX_FOLDER_BYTES);
        }
        self.commands.push(Command {
            folder,
            is_conditional: context.is_conditional,
            is_repeated: context.is_repeated,
            is_substituted: context.is_substituted,
            is_status_hidden: context.is_status_hidden,
            ..command
        });
    }
}

/// The children of `node`. A chain of `&&` nests to the left, and is flattened so that a long chain is not too deep.
fn operands(mut node: Node) -> Vec<Node> {
    let mut reversed = Vec::new();
    loop {
        let children: Vec<_> = node.children(&mut node.walk()).collect();
        let inner = children.first().copied().filter(|first| node.kind() == "list" && first.kind() == "list");
        reversed.extend(children.into_iter().skip(usize::from(inner.is_some())).rev());
        let Some(inner) = inner else { break };
        node = inner;
    }
    reversed.reverse();
    reversed
}

fn heredoc_body(heredoc: Node) -> Option<Node> {
    heredoc.children(&mut heredoc.walk()).find(|child| child.kind() == "heredoc_body")
}

fn words_in(node: Node, field: &str, source: &str) -> Vec<Word> {
    node.children_by_field_name(field, &mut node.walk()).map(|child| Word::read(child, source)).collect()
}

fn apply_redirect(command: &mut Command, redirect: Node, source: &str) {
    match redirect.kind() {
        "heredoc_redirect" => {
            command.input = heredoc_body(redirect).map(|body| source_of(body, source).to_owned());
            command.words.extend(words_in(redirect, "argument", source));
        }
        "herestring_redirect" => {
            let text = redirect.named_children(&mut redirect.walk()).last();
            command.input = text.map(|text| Word::read(text, source).text);
        }
        _ => {
            let operator = redirect.children(&mut redirect.walk()).find(|child| !child.is_named());
            let operator = operator.map_or("", |operator| operator.kind());
            let mut words = words_in(redirect, "destination", source).into_iter();
            let path = words.next().filter(|path| !path.text.starts_with(">("));
            if let Some(path) = path
                && matches!(operator, ">" | ">>" | "&>" | "&>>" | ">|")
            {
                command.outputs.push(Redirect { path, appends: operator.ends_with(">>") });
            }
            // In `echo > file text`, the grammar takes the text for a second destination.
            command.words.extend(words);
        }
    }
}
