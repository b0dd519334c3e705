// Hooks into clang's front end. `src/avr/dialect.rs` says what for, and decides.
// Other hosts lack clang's symbols, so the build makes every reference to them weak.
// The parts are headers, since clang's own take half a minute for each file that includes them.
#include "arguments.h"
#include "attributes.h"
#include "charset.h"
#include "constants.h"
#include "expressions.h"
#include "int24.h"
#include "pragmas.h"
#include "registers.h"
#include "sequence.h"
#include "target.h"

#include "clang/AST/ASTConsumer.h"
#include "clang/AST/GlobalDecl.h"
#include "clang/AST/TypeLoc.h"
#include "clang/Frontend/FrontendPluginRegistry.h"
#include "clang/Frontend/MultiplexConsumer.h"
#include "llvm/IR/Module.h"

namespace mi {

extern "C" [[gnu::visibility("hidden")]] bool mi_dialect_open(Text triple, Text cpu, Text &prelude);
extern "C" [[gnu::visibility("hidden")]] bool mi_dialect_is_used(Text section, bool keepsOrder);

namespace {

/// What gcc's options ask for. They come as `-plugin-arg-mi NAME`, where gcc has `-fNAME`.
struct Options {
  bool hasUnsignedFields = false, hasWideLongDouble = false, keepsOrder = false;
  std::vector<std::string> fixedRegisters;
  Charsets charsets;

  void take(StringRef option) {
    bool isOn = !option.consume_front("no-");
    if (option.ends_with("signed-bitfields"))
      hasUnsignedFields = option.starts_with("un") == isOn;
    else if (option == "long-double-64")
      hasWideLongDouble = isOn;
    else if (option == "toplevel-reorder")
      keepsOrder = !isOn;
    else if (option.consume_front("fixed-"))
      fixedRegisters.push_back(option.str());
    else if (option.consume_front("input-charset="))
      charsets.input = option;
    else if (option.consume_front("exec-charset="))
      charsets.execution = option;
  }
};

/// Whether a bit-field's type was written without `signed`, as far as typedefs lead.
bool isPlain(const TypeSourceInfo *source) {
  if (auto *alias = source->getType()->getAs<TypedefType>())
    return isPlain(alias->getDecl()->getTypeSourceInfo());
  auto builtin = source->getTypeLoc().getUnqualifiedLoc().getAs<BuiltinTypeLoc>();
  return builtin && builtin.getWrittenSignSpec() == TypeSpecifierSign::Unspecified;
}

bool isConstantStatic(const Decl *decl) {
  auto *variable = dyn_cast<VarDecl>(decl);
  return variable && variable->isStaticLocal() && variable->hasConstantInitialization();
}

/// Whether the variables of `type` have `progmem` from it. avr-gcc ignores that on a typedef of an array, a struct or an enum.
bool isProgramType(QualType type) {
  TagDecl *tag = type->getAsTagDecl();
  if (auto *alias = type->getAs<TypedefType>())
    return (!tag && !type->isArrayType() && findMark(*alias->getDecl(), "progmem")) || isProgramType(alias->desugar());
  if (const ArrayType *array = type->getAsArrayTypeUnsafe())
    return isProgramType(array->getElementType());
  return tag && findMark(*tag, "progmem");
}

/// Sees each declaration before clang's code generator does.
class Consumer : public ASTConsumer {
public:
  Consumer(CompilerInstance &compiler, Options given) : compiler(compiler), options(std::move(given)) {
    compiler.getPreprocessor().setTokenWatcher([this](const Token &token) { watch(const_cast<Token &>(token)); });
  }

  bool HandleTopLevelDecl(DeclGroupRef group) override {
    start();
    for (Decl *decl : group) {
      auto *variable = dyn_cast<VarDecl>(decl);
      const Stmt *code = variable ? variable->getInit() : decl->getBody();
      if (SourceLocation at = Attributes::hasReversedRecords ? ByteOrder(code).find() : SourceLocation(); at.isValid())
        apply(StorageOrder, *decl, at);
      visit(decl);
    }
    return true;
  }
  void HandleTranslationUnit(ASTContext &) override { DeferredErrors::report(ast()); }
  void HandleInlineFunctionDefinition(FunctionDecl *function) override { HandleTopLevelDecl(DeclGroupRef(function)); }
  void HandleCXXStaticMemberVarInstantiation(VarDecl *variable) override { HandleTopLevelDecl(DeclGroupRef(variable)); }

  void HandleTagDeclDefinition(TagDecl *tag) override {
    start();
    for (Decl *member : tag->decls()) {
      if (isa<VarDecl>(member))
        visit(member);
      if (auto *field = dyn_cast<FieldDecl>(member); field && options.hasUnsignedFields && field->isBitField())
        if (QualType type = field->getType(); type->isSignedIntegerType() && isPlain(field->getTypeSourceInfo()))
          field->setType(ast().getQualifiedType(ast().getCorrespondingUnsignedType(type), type.getQualifiers()));
    }
  }

private:
  ASTContext &ast() { return compiler.getASTContext(); }

  void watch(Token &token) {
    operands.watch(ast(), token);
    if (compiler.hasSema())
      registers.watch(compiler.getSema(), token);
    // clang refuses C in a naked function when it reaches the end of the body.
    if (token.is(tok::r_brace) && compiler.hasSema())
      if (FunctionDecl *function = compiler.getSema().getCurFunctionDecl(); function && function->hasAttr<NakedAttr>()) {
        function->dropAttr<NakedAttr>();
        mark(*function, "naked");
      }
    // C++11 has no `constexpr void` function, and gcc takes one in a template for a plain function.
    if (Preprocessor &source = compiler.getPreprocessor(); token.is(tok::kw_constexpr) && !ast().getLangOpts().CPlusPlus14 &&
        !source.isBacktrackEnabled() && source.LookAhead(0).is(tok::kw_void) && source.LookAhead(1).isOneOf(tok::identifier, tok::kw_operator))
      token.setKind(tok::kw_inline);
    if (convertsText && !options.charsets.respell(compiler.getPreprocessor(), token))
      refuse(ast(), token.getLocation(), "this text cannot be converted from " + options.charsets.input + " to " + options.charsets.execution);
  }

  void start() {
    using namespace frontend;
    ActionKind action = compiler.getFrontendOpts().ProgramAction;
    if (std::exchange(isStarted, true) || !llvm::is_contained({EmitAssembly, EmitBC, EmitLLVM, EmitLLVMOnly, EmitCodeGenOnly, EmitObj}, action))
      return;
    // Plug-ins that run after clang's own consumer follow it in the list.
    auto &consumers = static_cast<MultiplexConsumer &>(compiler.getASTConsumer()).Consumers;
    auto isBackend = [](const std::unique_ptr<ASTConsumer> &consumer) { return *reinterpret_cast<void ***>(consumer.get()) - 2 == BackendTable; };
    auto backend = llvm::find_if(consumers, isBackend);
    if (backend == consumers.end())
      llvm::reportFatalInternalError("mi-plugin: clang's code generator cannot be found");
    generator = reinterpret_cast<BackendConsumer *>(backend->get())->getCodeGenerator();
    allowFarPointers(*generator->GetModule());
    Arguments::takeOver(*generator, ast());
    for (const std::string &name : options.fixedRegisters)
      note("fixed " + name + " 1");
  }

  /// Leaves a comment in the module's assembly, for `src/avr/notes.rs`.
  void note(const Twine &text) {
    if (generator)
      generator->GetModule()->appendModuleInlineAsm(("; " + text).str());
  }

  void visit(Decl *decl) {
    if (decl->isInvalidDecl() || (decl->isTemplated() && !isa<NamespaceDecl>(decl)))
      return;
    if (auto *section = decl->getAttr<SectionAttr>(); section && mi_dialect_is_used(section->getName(), options.keepsOrder))
      decl->addAttr(UsedAttr::CreateImplicit(ast()));
    if (isa<LinkageSpecDecl, NamespaceDecl>(decl)) {
      for (Decl *inner : cast<DeclContext>(decl)->decls())
        visit(inner);
    } else if (auto *variable = dyn_cast<VarDecl>(decl)) {
      visit(*variable);
    } else if (auto *function = dyn_cast<FunctionDecl>(decl); function && function->doesThisDeclarationHaveABody() && function->getBody()) {
      if (visited.insert(function).second)
        visit(*function);
    }
  }

  void visit(VarDecl &variable) {
    auto *label = variable.getAttr<AsmLabelAttr>();
    if (label && variable.getStorageClass() == SC_Register && !variable.isLocalVarDecl())
      return refuse(ast(), variable.getLocation(), "`register` must come before the attributes of a global register variable");
    if (label && variable.isFileVarDecl() && GlobalRegisters::namesRegister(label->getLabel()))
      return note("fixed " + label->getLabel() + " " + Twine(ast().getTypeSizeInChars(variable.getType()).getQuantity()));
    if (std::optional<StringRef> address = findMark(variable, "address="); address && generator)
      return note("address " + generator->GetMangledName(&variable) + " " + *address);
    if (findMark(variable, "io_low") && generator)
      return note("io_low " + generator->GetMangledName(&variable) + " 1");
    if (isProgramType(variable.getType()))
      apply("progmem", variable, variable.getLocation());
    // A local variable's initialiser is a child of its statement.
    if (variable.hasInit() && !variable.isLocalVarDecl() && !variable.getInit()->isInstantiationDependent() && visited.insert(variable.getInit()).second)
      visit(*variable.getInitAddress(), /*isRun=*/!variable.isConstexpr() && !variable.hasConstantInitialization());
    foldInitialiser(ast(), variable);
    if (auto *section = variable.getAttr<SectionAttr>(); section && !section->getName().starts_with(".progmem"))
      place(variable);
  }

  /// Numbers the variables of named sections as avr-gcc meets them, for `src/avr/repair/order.rs`.
  void place(VarDecl &variable) {
    // An `extern` declaration that names the section counts too.
    unsigned number = places.try_emplace(variable.getCanonicalDecl(), places.size()).first->second;
    if (!variable.isThisDeclarationADefinition() || findMark(variable, "order="))
      return;
    if (options.keepsOrder || findMark(variable, "no_reorder")) {
      mark(variable, "no_reorder");
      variable.addAttr(UsedAttr::CreateImplicit(ast()));
    }
    mark(variable, "order=" + Twine(number));
  }

  void visit(FunctionDecl &function) {
    if (auto *constructor = dyn_cast<CXXConstructorDecl>(&function))
      for (CXXCtorInitializer *initialiser : constructor->inits())
        visit(initialiser->Init, !function.isConstexpr());
    // clang would make an empty destructor an alias of its base's, but in the address space of data.
    if (SourceLocation at = function.getLocation(); isa<CXXDestructorDecl>(function) && function.hasTrivialBody() && !function.isInlined())
      function.setBody(CompoundStmt::Create(ast(), {new (ast()) NullStmt(at)}, {}, at, at));
    Stmt *body = function.getBody();
    visit(body, !function.isConstexpr());
    // A body of assembly alone is clang's own kind of naked function, which leaves its arguments alone.
    if (findMark(function, "naked") && llvm::all_of(body->children(), llvm::IsaPred<AsmStmt, NullStmt>))
      function.addAttr(NakedAttr::CreateImplicit(ast()));
  }

  /// It `isRun` unless it may be worked out while compiling.
  void visit(Stmt *&statement, bool isRun) {
    auto *expression = dyn_cast_or_null<Expr>(statement);
    // A generic lambda is a template, and its instances come by themselves.
    auto *lambda = dyn_cast_or_null<LambdaExpr>(statement);
    if (!statement || isa<PseudoObjectExpr>(statement) || (expression && expression->isInstantiationDependent()) || (lambda && lambda->isGenericLambda()))
      return;
    if (CallExpr *call = Sequence::assignedCall(ast(), statement))
      sequenced.insert(call);
    auto *declarations = dyn_cast<DeclStmt>(statement);
    for (Stmt *&child : statement->children())
      visit(child, isRun && !(declarations && llvm::all_of(declarations->decls(), isConstantStatic)));
    if (declarations)
      for (Decl *decl : declarations->decls())
        visit(decl);
    if (!expression)
      return;
    if (!ast().getLangOpts().CPlusPlus)
      statement = inFieldWidth(ast(), expression);
    if (isRun)
      wrapFloat(ast(), *expression);
    mend(ast(), *expression);
    if (auto *argument = dyn_cast<VAArgExpr>(statement); argument && (isAggregate(argument->getType()) || argument->getType()->isVectorType()))
      statement = readInPlace(ast(), *argument);
    else if (isRun && statement == expression && !sequenced.contains(expression))
      statement = Sequence::reorder(ast(), expression);
  }

  CompilerInstance &compiler;
  Options options;
  bool convertsText = !options.charsets.areDefault(), isStarted = false;
  CodeGenerator *generator = nullptr;
  Int24Operands operands;
  GlobalRegisters registers;
  llvm::DenseMap<const VarDecl *, unsigned> places;
  llvm::DenseSet<const void *> visited;
  /// The calls whose order is that of the assignment round them.
  llvm::DenseSet<const Expr *> sequenced;
};

struct Action : PluginASTAction {
  Options options;

  ActionType getActionType() override { return AddBeforeMainAction; }
  bool ParseArgs(const CompilerInstance &compiler, const std::vector<std::string> &arguments) override {
    options.keepsOrder = compiler.getCodeGenOpts().OptimizationLevel == 0;
    for (const std::string &argument : arguments)
      options.take(argument);
    return true;
  }

  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &compiler, StringRef) override {
    TargetInfo &target = compiler.getTarget();
    Text prelude;
    Attributes::isOn = mi_dialect_open(target.getTriple().str(), target.getTargetOpts().CPU, prelude);
    if (!Attributes::isOn)
      return std::make_unique<ASTConsumer>();
    adapt(target, options.hasWideLongDouble);
    adaptAttributes();
    addPragmas(compiler);
    // Files that the command line includes come last, and may need the prelude.
    Preprocessor &preprocessor = compiler.getPreprocessor();
    std::string text = preprocessor.getPredefines();
    preprocessor.setPredefines(text.insert(std::min(text.find("# 1 \"<built-in>\" 2"), text.size()), view(prelude)));

    // This ABI is the usual one, but marks a virtual member in its adjustment, not in its odd address.
    compiler.getLangOpts().CXXABI = TargetCXXABI::GenericMIPS;
    CodeGenOptions &generation = compiler.getCodeGenOpts();
    generation.FineGrainedBitfieldAccesses = true;
    generation.EnableNoundefAttrs = generation.StrictReturn = false;

    for (unsigned message : {unsigned(diag::err_asm_tying_incompatible_types), unsigned(diag::warn_invalid_asm_cast_lvalue),
                             unsigned(diag::ext_constexpr_function_never_constant_expr), unsigned(diag::err_section_conflict), unsigned(diag::err_indirect_goto_without_addrlabel)})
      compiler.getDiagnostics().setSeverity(message, diag::Severity::Ignored, {});
    DeferredErrors::start(compiler.getDiagnostics());
    if (!options.charsets.areDefault() && !options.charsets.extendAscii())
      refuse(compiler.getASTContext(), {}, "a character set must be known to iconv, and must extend ASCII");
    return std::make_unique<Consumer>(compiler, std::move(options));
  }
};

} // namespace

/// Does nothing in a host other than clang. The names must last.
extern "C" void mi_install_dialect(Slice<const char *> attributes) {
  if (!BackendTable)
    return;
  Attributes::spellings = new std::vector<ParsedAttrInfo::Spelling>;
  for (const char *name : attributes) {
    Attributes::spellings->push_back({ParsedAttr::AS_GNU, name});
    for (auto syntax : {ParsedAttr::AS_CXX11, ParsedAttr::AS_C23})
      Attributes::spellings->push_back({syntax, (new std::string("gnu::" + std::string(name)))->c_str()});
  }
  new FrontendPluginRegistry::Add<Action>("mi", "avr-gcc's dialect");
  new ParsedAttrInfoRegistry::Add<Attributes>("mi", "avr-gcc's attributes");
}

} // namespace mi
