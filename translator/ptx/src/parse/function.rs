//! The heading of a kernel or a device function.

use super::linkage::Linkage;
use super::scope::Symbol;
use super::{Parser, report};
use crate::diagnostic::{Problem, Result};
use crate::lexer::Kind;
use crate::{Function, FunctionId, Parameter};

impl Parser<'_> {
    /// Fails only if the function has no usable name; later errors stay with the function.
    pub(super) fn function(&mut self, linkage: Linkage) -> Result<()> {
        let is_kernel = self.cursor.advance() == ".entry";
        self.attribute()?;

        // The name belongs to the module's scope, but follows the results, which belong to the function's.
        let results_at = self.cursor.position;
        if self.cursor.peek() == "(" {
            while !matches!(self.cursor.advance(), ")" | "") && !self.cursor.at_function() {}
        }
        let span = self.cursor.span();
        let name = self.cursor.name()?;
        let id = match self.earlier(name, linkage) {
            Some(Symbol::Function(id)) => id,
            Some(_) => return Err(self.clash(name, span, linkage)),
            None => {
                self.module.functions.push(Function { name: name.to_owned(), span, ..Function::default() })
            }
        };
        self.scopes.declare(name, Symbol::Function(id));
        self.cursor.position = results_at;

        let mut function = Function { name: name.to_owned(), span, is_kernel, ..Function::default() };
        self.current = Some(id);
        self.scopes.set_depth(1);
        if let Err(problem) = self.heading(&mut function) {
            function.errors.push(problem);
            self.skip_function();
        } else if !self.cursor.eat(";") && self.cursor.peek() == "{" {
            // The body may call the function itself.
            let known = &mut self.module.functions[id];
            if known.body.is_none() {
                known.results = function.results.clone();
                known.parameters = function.parameters.clone();
                known.has_open_array = function.has_open_array;
                known.is_kernel = is_kernel;
            }
            self.body(&mut function);
            self.just_closed = Some(id);
        }
        self.scopes.set_depth(0);
        self.current = None;

        let before = self.export(name, span, Symbol::Function(id), linkage, function.body.is_some());
        let known = &mut self.module.functions[id];
        let is_defined = known.body.is_some() || !known.errors.is_empty() || known.alias_of.is_some();
        let is_second = is_defined && function.body.is_some() && linkage != Linkage::Weak;
        if !is_defined || (is_second && before == Linkage::Weak) {
            *known = function;
        } else if is_second {
            report(&mut known.errors, Problem::invalid(span, format!("`{name}` is defined twice")));
        }
        Ok(())
    }

    /// Reads what follows `.callprototype`, as a function that has no body.
    pub(super) fn prototype(&mut self, name: &str) -> Result<FunctionId> {
        let mut function =
            Function { name: name.to_owned(), span: self.cursor.span(), ..Function::default() };
        let depth = self.scopes.depth();
        self.scopes.set_depth(depth + 1);
        let read = self.heading(&mut function);
        self.scopes.set_depth(depth);
        read.map(|()| self.module.functions.push(function))
    }

    fn heading(&mut self, function: &mut Function) -> Result<()> {
        function.results = self.parameter_list()?;
        self.cursor.name()?;
        function.parameters = self.parameter_list()?;
        let is_open = |id| self.module.variables[id].size == 0;
        function.has_open_array =
            matches!(function.parameters.last(), Some(&Parameter::Variable(id)) if is_open(id));
        if function.is_kernel
            && (!function.results.is_empty()
                || function.parameters.iter().any(|p| matches!(p, Parameter::Register(_))))
        {
            return Err(Problem::invalid(
                function.span,
                "a kernel has no results, and only `.param` parameters",
            ));
        }
        loop {
            match self.cursor.peek() {
                "{" | ";" => return check_clusters(function),
                ".reqntid" | ".maxntid" if !function.is_kernel => {
                    return Err(Problem::invalid(self.cursor.span(), "only a kernel has a block size"));
                }
                ".reqntid" => function.required_block = Some(self.directive_numbers()?),
                ".maxntid" => {
                    function.max_threads =
                        Some(self.directive_numbers()?.into_iter().fold(1, u32::saturating_mul));
                }
                ".noreturn" if function.is_kernel || !function.results.is_empty() => {
                    let message = "only a device function without results can be `.noreturn`";
                    return Err(Problem::invalid(self.cursor.span(), message));
                }
                ".noreturn" => self.cursor.expect(".noreturn")?,
                ".language" => self.languages()?,
                ".minnctapersm"
                | ".minperctamemory"
                | ".maxnctapersm"
                | ".maxnreg"
                | ".abi_preserve"
                | ".abi_preserve_control" => drop(self.directive_numbers()?),
                ".reqnctapercluster" => function.clusters.required = Some(self.directive_numbers()?),
                ".maxclusterrank" => {
                    self.cursor.advance();
                    function.clusters.most_blocks = Some(self.cursor.count()?.try_into().unwrap_or(u32::MAX));
                }
                ".explicitcluster" => function.clusters.is_explicit = self.cursor.eat(".explicitcluster"),
                ".blocksareclusters" => {
                    function.clusters.grid_counts_clusters = self.cursor.eat(".blocksareclusters");
                }
                _ if self.skip_annotation() => {}
                // Old compilers end a prototype with nothing at all.
                _ if !function.is_kernel && self.cursor.kind() == Kind::Dotted => return Ok(()),
                _ => return Err(self.cursor.unexpected("`{` or `;`")),
            }
        }
    }

    fn parameter_list(&mut self) -> Result<Vec<Parameter>> {
        let mut parameters = Vec::new();
        if self.cursor.eat("(") {
            while !self.cursor.eat(")") {
                if !parameters.is_empty() {
                    self.cursor.expect(",")?;
                }
                parameters.extend(self.parameter()?);
            }
        }
        Ok(parameters)
    }

    /// Reads a directive and its one to three numbers; those left out are 1.
    fn directive_numbers(&mut self) -> Result<[u32; 3]> {
        self.cursor.advance();
        let mut numbers = [1; 3];
        for (index, number) in numbers.iter_mut().enumerate() {
            if index == 0 || self.cursor.eat(",") {
                *number = self.cursor.count()?.try_into().unwrap_or(u32::MAX);
            }
        }
        Ok(numbers)
    }

    /// Reads `.language`, which only tells what the function was compiled from.
    fn languages(&mut self) -> Result<()> {
        const NAMES: [&str; 9] = [
            "unknown",
            "ptx",
            "nvvm",
            "cuda c++",
            "cuda c++ tile",
            "tile ir",
            "python-cutile",
            "fortran",
            "optix",
        ];
        const LAST_CODE: u64 = 10;

        self.cursor.advance();
        loop {
            let span = self.cursor.span();
            let is_known = if self.cursor.kind() == Kind::String {
                NAMES.contains(&self.cursor.advance().trim_matches('"').to_ascii_lowercase().as_str())
            } else {
                self.cursor.count()? <= LAST_CODE
            };
            if !is_known {
                return Err(Problem::invalid(span, "`.language` knows no such language"));
            }
            if !self.cursor.eat(",") {
                return Ok(());
            }
        }
    }

    fn skip_function(&mut self) {
        let mut depth = 0_usize;
        while !self.cursor.at_end() && !self.cursor.at_function() {
            match self.cursor.advance() {
                "{" => depth += 1,
                "}" if depth > 1 => depth -= 1,
                "}" => break,
                ";" if depth == 0 => break,
                _ => {}
            }
        }
    }
}

/// The manual's sections are "Cluster Dimension Directives" and "Miscellaneous Directives".
fn check_clusters(function: &Function) -> Result<()> {
    let clusters = function.clusters;
    let has_sizes = clusters.required.is_some() && function.required_block.is_some();
    let why = if !function.is_kernel && clusters != Default::default() {
        "only a kernel has cluster directives"
    } else if clusters.required.is_some() && clusters.most_blocks.is_some() {
        "`.reqnctapercluster` and `.maxclusterrank` exclude each other"
    } else if clusters.grid_counts_clusters && !has_sizes {
        "`.blocksareclusters` needs `.reqntid` and `.reqnctapercluster`"
    } else {
        return Ok(());
    };
    Err(Problem::invalid(function.span, why))
}
