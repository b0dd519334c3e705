//! Checks that start from LLVM IR: of a pass on it, and of instruction selection.

use mi_core::ir::Function;
use mi_core::text::Source;
use mi_core::verify;

use crate::ir::flags;
use crate::lower::{Against, Lowered, Poison};
use crate::{Checker, Effort, Ir, Verdict};

/// A function of a module, at the step from IR to machine code.
#[derive(Clone, Copy)]
pub struct Translation<'a, 'f> {
    /// A file of MIR with the module's IR, which gives each function its target and its attributes.
    pub source: &'a Source<'f>,
    /// The IR as it entered selection.
    pub ir: &'a Ir<'a>,
    /// The MIR that selection has made of the function, from its `name` on. For a pass on IR, its body may be empty.
    pub document: &'a str,
}

/// A verdict, with the two documents of MIR that it is about. The error says why there is none.
pub type Compared = Result<(Verdict, [String; 2]), String>;

impl Translation<'_, '_> {
    fn read(self, document: &str, what: &str) -> Result<Function, String> {
        let unreadable = |message: &str| format!("{what} cannot be read: {message}");
        let function = self.source.function_in(document).map_err(|error| unreadable(error.message()))?;
        verify::structure(&function).map_err(|error| unreadable(&error.message))?;
        Ok(function)
    }

    fn selected(self) -> Result<Function, String> {
        self.read(self.document, "the selected code")
    }

    fn named(self, form: &Lowered) -> String {
        format!("{}\n{}", self.document.lines().next().unwrap_or_default(), form.document)
    }
}

impl Checker {
    /// Checks instruction selection. Each choice for poison gets a quick try before one gets more.
    pub fn check_selection(&mut self, translation: Translation<'_, '_>) -> Compared {
        let (Translation { ir, document, .. }, selected) = (translation, translation.selected()?);
        let definition = ir.function_text(&selected.name).ok_or("its IR cannot be found")?;
        let mut forms: Vec<Lowered> = Poison::ALL
            .iter()
            .map(|&poison| Lowered::new(ir, &definition, &selected, Against::Selection(poison)))
            .collect::<Result<_, _>>()?;
        forms.dedup();
        self.solver.start_afresh(true);
        let effort = self.effort;
        let quick = forms.iter().filter(|_| forms.len() > 1).map(|form| (form, Effort::Quick));
        let mut compared = Err(String::new());
        for (form, effort) in quick.chain(forms.iter().take(1).map(|form| (form, effort))) {
            self.effort = effort;
            let documents = [translation.named(form), document.to_owned()];
            compared = self.check_documents(translation, documents, form);
            if !matches!(compared, Ok((Verdict::Unknown(_), _))) {
                break;
            }
        }
        self.effort = effort;
        compared
    }

    /// Checks a pass on IR, which has made the second of `definitions` of the first.
    pub fn check_ir_pass(&mut self, translation: Translation<'_, '_>, definitions: [&str; 2]) -> Compared {
        let selected = translation.selected()?;
        let [before, after] =
            definitions.map(|text| Lowered::new(translation.ir, text, &selected, Against::Ir));
        let (before, after) = (before?, after?);
        self.solver.start_afresh(true);
        let documents = [&before, &after].map(|form| translation.named(form));
        let (mut verdict, documents) = self.check_documents(translation, documents, &before)?;
        if let (Verdict::Proved | Verdict::Tested, Some(flag)) = (&verdict, flags::added(definitions)) {
            verdict =
                Verdict::Unknown(format!("the values are the same, but a new `{flag}` may make one poison"));
        }
        Ok((verdict, documents))
    }

    fn check_documents(
        &mut self,
        translation: Translation<'_, '_>,
        documents: [String; 2],
        first: &Lowered,
    ) -> Compared {
        let [before, after] =
            documents.each_ref().map(|document| translation.read(document, "its generic form"));
        let functions = [&before?, &after?];
        Ok((first.temper(self.check_again(functions, [translation.ir; 2]), functions), documents))
    }
}
