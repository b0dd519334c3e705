// Hooks into clang's front end. `src/avr/dialect.rs` says what for, and decides.
// Other hosts lack clang's symbols, so the build makes every reference to them weak.
#include "order.h"
#include "records.h"

#include "clang/AST/ASTConsumer.h"
#include "clang/AST/ASTContext.h"
#include "clang/AST/Attr.h"
#include "clang/AST/TypeLoc.h"
#include "clang/Basic/DiagnosticSema.h"
#include "clang/Basic/TargetInfo.h"
#include "clang/CodeGen/CGFunctionInfo.h"
#include "clang/CodeGen/CodeGenABITypes.h"
#include "clang/CodeGen/ModuleBuilder.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/FrontendPluginRegistry.h"
#include "clang/Frontend/MultiplexConsumer.h"
#include "clang/Lex/Preprocessor.h"
#include "clang/Sema/ParsedAttr.h"
#include "clang/Sema/Sema.h"
#include "llvm/IR/DerivedTypes.h"

#include <dlfcn.h>

// clang exports these, but installs no header for them.
namespace clang {
struct BackendConsumer {
  CodeGenerator *getCodeGenerator();
};
namespace CodeGen {
struct TargetCodeGenInfo {
  void *table, *abi;
};
class CodeGenModule {
public:
  const TargetCodeGenInfo &getTargetCodeGenInfo();
};
} // namespace CodeGen
} // namespace clang

using namespace clang;

namespace mi {

/// `Meaning` of `src/avr/dialect.rs`.
enum class Meaning : uint8_t { Section, Mark, Used, NoInline, Hint, Refused };

#pragma GCC visibility push(hidden)
extern "C" {
bool mi_dialect_open(Text triple, Text cpu, Text &prelude);
void mi_dialect_attribute(Text name, Text cpu, Meaning &meaning, Text &detail);
}
#pragma GCC visibility pop

namespace {

StringRef view(Text text) { return {text.data, text.size}; }

/// Gives `object` a table of virtual functions of its own, with another function in one slot.
template <typename Function> Function *override(const void *object, size_t slot, Function *function) {
  constexpr size_t Header = 2, Slots = 256;
  void **&table = *static_cast<void ***>(const_cast<void *>(object));
  void **copy = new void *[Header + Slots];
  std::copy_n(table - Header, Header + Slots, copy);
  table = copy + Header;
  return reinterpret_cast<Function *>(std::exchange(table[slot], reinterpret_cast<void *>(function)));
}

/// The slot of a virtual function, by the Itanium ABI. Arm's variant does not add 1.
template <typename Member> size_t slotOf(Member member) {
  size_t offset;
  std::memcpy(&offset, &member, sizeof offset);
  return offset / sizeof(void *);
}

bool isAggregate(QualType type) { return type->isRecordType() || type->isAnyComplexType() || type->isMemberFunctionPointerType(); }

bool hasOddInteger(llvm::Type *type) {
  if (type->isIntegerTy())
    return !llvm::isPowerOf2_32(type->getIntegerBitWidth());
  return llvm::any_of(type->subtypes(), hasOddInteger);
}

/// Passes each aggregate as one value, and by address if C++ forbids a plain copy.
struct Arguments {
  static inline void (*original)(const void *, CodeGen::CGFunctionInfo &);
  static inline CodeGenerator *generator;
  static inline ASTContext *context;

  static void computeInfo(const void *self, CodeGen::CGFunctionInfo &function) {
    using CodeGen::ABIArgInfo;
    original(self, function);
    for (auto &[type, info] : function.arguments()) {
      if (!isAggregate(type))
        continue;
      llvm::Type *whole = CodeGen::convertTypeForMemory(generator->CGM(), type);
      if (hasOddInteger(whole))
        whole = llvm::ArrayType::get(llvm::Type::getInt8Ty(whole->getContext()), context->getTypeSizeInChars(type).getQuantity());
      const RecordDecl *record = QualType(type)->getAsRecordDecl();
      info = record && !record->canPassInRegisters() ? ABIArgInfo::getIndirect(CharUnits::One(), 0, /*ByVal=*/false)
                                                     : ABIArgInfo::getDirect(whole, 0, nullptr, /*CanBeFlattened=*/false);
    }
  }
};

/// Lets a pointer into program memory stand where a plain one is asked for.
bool isSuperset(const TargetInfo *, LangAS to, LangAS from) {
  return to == from || (to == LangAS::Default && isTargetAddressSpace(from));
}

/// clang takes a constraint only if it is one letter, and checks the range of a constant in dead code too.
struct Constraints {
  static inline bool (*original)(const TargetInfo *, const char *&, TargetInfo::ConstraintInfo &);

  static bool validate(const TargetInfo *self, const char *&name, TargetInfo::ConstraintInfo &info) {
    const char letter[] = {*name, 0}, *alone = letter;
    TargetInfo::ConstraintInfo own(letter, "");
    if (!original(self, alone, own))
      return false;
    if (*name == 'Q')
      own.setAllowsMemory();
    info.Flags |= own.Flags & ~TargetInfo::ConstraintInfo::CI_ImmediateConstant;
    return true;
  }

  /// clang would make a register of `"p"`, which `pgm_get_far_address` needs as a constant.
  static std::string convert(const TargetInfo *, const char *&name) { return {*name}; }
};

void apply(StringRef name, Decl &decl, SourceLocation location) {
  ASTContext &context = decl.getASTContext();
  Meaning meaning;
  Text detail;
  mi_dialect_attribute(name, context.getTargetInfo().getTargetOpts().CPU, meaning, detail);
  auto *variable = dyn_cast<VarDecl>(&decl);
  if (meaning == Meaning::Refused)
    context.getDiagnostics().Report(location, context.getDiagnostics().getCustomDiagID(DiagnosticsEngine::Error, "%0"))
        << view(detail);
  else if (meaning == Meaning::Section && variable && !decl.hasAttr<SectionAttr>() && !variable->hasLocalStorage())
    decl.addAttr(SectionAttr::CreateImplicit(context, view(detail), location));
  else if (meaning == Meaning::Section ? isa<TypedefNameDecl>(decl) : meaning == Meaning::Mark)
    decl.addAttr(AnnotateAttr::CreateImplicit(context, name, nullptr, 0, location));
  else if (meaning == Meaning::Used)
    decl.addAttr(UsedAttr::CreateImplicit(context, location));
  else if (meaning == Meaning::NoInline)
    decl.addAttr(NoInlineAttr::CreateImplicit(context, location));
}

bool isOn = false, hasReversedRecords = false;

struct Attributes : ParsedAttrInfo {
  /// A pointer, as the library is installed before its static objects are constructed.
  static inline std::vector<Spelling> *spellings;
  Attributes() {
    OptArgs = 15;
    Spellings = *spellings;
  }
  bool existsInTarget(const TargetInfo &) const override { return isOn; }
  AttrHandling handleDeclAttribute(Sema &, Decl *decl, const ParsedAttr &attribute) const override {
    StringRef name = attribute.getAttrName()->getName().trim('_');
    auto *order = attribute.getNumArgs() == 1 && attribute.isArgExpr(0) ? dyn_cast<StringLiteral>(attribute.getArgAsExpr(0)) : nullptr;
    if (name == StorageOrder && order && order->getString() == "little-endian")
      return AttributeApplied;
    // On a struct it is refused only where it would show.
    hasReversedRecords |= name == StorageOrder;
    if (name == StorageOrder && isa<RecordDecl>(decl))
      decl->addAttr(AnnotateAttr::CreateImplicit(decl->getASTContext(), name, nullptr, 0, attribute.getLoc()));
    else
      apply(name, *decl, attribute.getLoc());
    return AttributeApplied;
  }
};

/// Whether a bit-field's type was written without `signed`, as far as typedefs lead.
bool isPlain(const TypeSourceInfo *source) {
  if (auto *alias = source->getType()->getAs<TypedefType>())
    return isPlain(alias->getDecl()->getTypeSourceInfo());
  auto builtin = source->getTypeLoc().getUnqualifiedLoc().getAs<BuiltinTypeLoc>();
  return builtin && builtin.getWrittenSignSpec() == TypeSpecifierSign::Unspecified;
}

/// Sees each declaration before clang's code generator does.
class Consumer : public ASTConsumer {
public:
  Consumer(CompilerInstance &compiler, bool unsignedFields) : compiler(compiler), unsignedFields(unsignedFields) {
    // clang refuses C in a naked function when it reaches the end of the body.
    compiler.getPreprocessor().setTokenWatcher([&compiler](const Token &token) {
      if (token.is(tok::r_brace) && compiler.hasSema())
        if (FunctionDecl *function = compiler.getSema().getCurFunctionDecl(); function && function->hasAttr<NakedAttr>()) {
          function->dropAttr<NakedAttr>();
          apply("naked", *function, token.getLocation());
        }
    });
  }

  bool HandleTopLevelDecl(DeclGroupRef group) override {
    takeOverArguments();
    for (Decl *decl : group) {
      auto *variable = dyn_cast<VarDecl>(decl);
      const Stmt *code = variable ? variable->getInit() : decl->getBody();
      if (SourceLocation at = hasReversedRecords ? ByteOrder(code).find() : SourceLocation(); at.isValid())
        apply(StorageOrder, *decl, at);
      visit(decl);
    }
    return true;
  }
  void HandleInlineFunctionDefinition(FunctionDecl *function) override { HandleTopLevelDecl(DeclGroupRef(function)); }

  void HandleTagDeclDefinition(TagDecl *tag) override {
    takeOverArguments();
    for (Decl *member : tag->decls())
      if (auto *field = dyn_cast<FieldDecl>(member); field && unsignedFields && field->isBitField())
        if (QualType type = field->getType(); type->isSignedIntegerType() && isPlain(field->getTypeSourceInfo()))
          field->setType(context().getQualifiedType(context().getCorrespondingUnsignedType(type), type.getQualifiers()));
  }

private:
  ASTContext &context() { return compiler.getASTContext(); }

  void takeOverArguments() {
    using namespace frontend;
    ActionKind action = compiler.getFrontendOpts().ProgramAction;
    if (std::exchange(isStarted, true) || !llvm::is_contained({EmitAssembly, EmitBC, EmitLLVM, EmitLLVMOnly, EmitCodeGenOnly, EmitObj}, action))
      return;
    // Plug-ins that run after clang's own consumer follow it in the list.
    auto &consumers = static_cast<MultiplexConsumer &>(compiler.getASTConsumer()).Consumers;
    auto isBackend = [](const std::unique_ptr<ASTConsumer> &consumer) {
      return *reinterpret_cast<void ***>(consumer.get()) - 2 == dlsym(RTLD_DEFAULT, "_ZTVN5clang15BackendConsumerE");
    };
    auto backend = llvm::find_if(consumers, isBackend);
    if (backend == consumers.end())
      llvm::reportFatalInternalError("mi-plugin: clang's code generator cannot be found");
    Arguments::generator = reinterpret_cast<BackendConsumer *>(backend->get())->getCodeGenerator();
    Arguments::context = &context();
    void **table = static_cast<void **>(dlsym(RTLD_DEFAULT, "_ZTVN5clang7CodeGen14DefaultABIInfoE")) + 2;
    void *known = dlsym(RTLD_DEFAULT, "_ZNK5clang7CodeGen14DefaultABIInfo11computeInfoERNS0_14CGFunctionInfoE");
    size_t slot = std::find(table, table + 8, known) - table;
    Arguments::original = override(Arguments::generator->CGM().getTargetCodeGenInfo().abi, slot, Arguments::computeInfo);
  }

  void visit(Decl *decl) {
    auto *variable = dyn_cast<VarDecl>(decl);
    if (variable && variable->getStorageClass() == SC_Register && !variable->isLocalVarDecl())
      apply("register", *variable, variable->getLocation());
    else if (variable)
      inheritSection(*variable);
    else if (auto *function = dyn_cast<FunctionDecl>(decl))
      visit(*function);
    else if (isa<LinkageSpecDecl, NamespaceDecl>(decl))
      for (Decl *inner : cast<DeclContext>(decl)->decls())
        visit(inner);
  }

  void visit(FunctionDecl &function) {
    if (!function.doesThisDeclarationHaveABody() || function.isDependentContext() || !function.getBody())
      return;
    Stmt *body = function.getBody();
    visit(body);
    // A body of assembly alone is clang's own kind of naked function, which leaves its arguments alone.
    auto isNaked = [](const AnnotateAttr *mark) { return mark->getAnnotation() == "naked"; };
    if (llvm::any_of(function.specific_attrs<AnnotateAttr>(), isNaked) && llvm::all_of(body->children(), llvm::IsaPred<AsmStmt, NullStmt>))
      function.addAttr(NakedAttr::CreateImplicit(context()));
  }

  void visit(Stmt *&statement) {
    if (!statement)
      return;
    if (auto *declarations = dyn_cast<DeclStmt>(statement))
      for (Decl *decl : declarations->decls())
        visit(decl);
    for (Stmt *&child : statement->children())
      visit(child);
    if (auto *step = dyn_cast<UnaryOperator>(statement); step && step->isIncrementDecrementOp())
      step->setCanOverflow(step->canOverflow() && !step->getType()->isSpecificBuiltinType(BuiltinType::Short));
    if (auto *argument = dyn_cast<VAArgExpr>(statement); argument && (isAggregate(argument->getType()) || argument->getType()->isVectorType()))
      statement = readInPlace(*argument);
  }

  /// An attribute such as `progmem` on a typedef holds for the variables of that type.
  void inheritSection(VarDecl &variable) {
    QualType type = variable.getType();
    while (!type->getAs<TypedefType>() && type->isArrayType())
      type = type->getAsArrayTypeUnsafe()->getElementType();
    for (auto *alias = type->getAs<TypedefType>(); alias; alias = alias->desugar()->getAs<TypedefType>())
      for (const AnnotateAttr *mark : alias->getDecl()->specific_attrs<AnnotateAttr>())
        if (mark->isImplicit())
          apply(mark->getAnnotation(), variable, variable.getLocation());
  }

  /// `va_arg(list, T)` becomes `*(T *)((list += sizeof(T)) - sizeof(T))`.
  Expr *readInPlace(VAArgExpr &argument) {
    ASTContext &ast = context();
    SourceLocation at = argument.getBeginLoc();
    QualType type = argument.getType(), list = argument.getSubExpr()->getType().getUnqualifiedType();
    llvm::APInt bytes(ast.getIntWidth(ast.IntTy), ast.getTypeSizeInChars(type).getQuantity());
    Expr *size = IntegerLiteral::Create(ast, bytes, ast.IntTy, at);
    Expr *value = CompoundAssignOperator::Create(ast, argument.getSubExpr(), size, BO_AddAssign, list, VK_PRValue, OK_Ordinary, at, {}, list, list);
    value = BinaryOperator::Create(ast, value, size, BO_Sub, list, VK_PRValue, OK_Ordinary, at, {});
    value = ImplicitCastExpr::Create(ast, ast.getPointerType(type), CK_BitCast, value, nullptr, VK_PRValue, {});
    value = UnaryOperator::Create(ast, value, UO_Deref, type, VK_LValue, OK_Ordinary, at, false, {});
    return ImplicitCastExpr::Create(ast, type, CK_LValueToRValue, value, nullptr, VK_PRValue, {});
  }

  CompilerInstance &compiler;
  bool unsignedFields, isStarted = false;
};

/// clang would pass over this pragma in silence.
struct OrderPragma : PragmaHandler {
  OrderPragma() : PragmaHandler(StorageOrder) {}

  void HandlePragma(Preprocessor &preprocessor, PragmaIntroducer, Token &token) override {
    preprocessor.LexUnexpandedToken(token);
    if (token.getIdentifierInfo() && token.getIdentifierInfo()->isStr("big"))
      preprocessor.Diag(token, preprocessor.getDiagnostics().getCustomDiagID(DiagnosticsEngine::Error, "%0"))
          << "`#pragma scalar_storage_order` is not supported; use `__builtin_bswap16`";
  }
};

struct Action : PluginASTAction {
  bool unsignedFields = false;

  ActionType getActionType() override { return AddBeforeMainAction; }
  bool ParseArgs(const CompilerInstance &, const std::vector<std::string> &arguments) override {
    unsignedFields = llvm::is_contained(arguments, "unsigned-bitfields");
    return true;
  }

  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &compiler, StringRef) override {
    TargetInfo &target = compiler.getTarget();
    Text prelude;
    isOn = mi_dialect_open(target.getTriple().str(), target.getTargetOpts().CPU, prelude);
    if (!isOn)
      return std::make_unique<ASTConsumer>();
    Preprocessor &preprocessor = compiler.getPreprocessor();
    preprocessor.AddPragmaHandler(new OrderPragma);
    // Files that the command line includes come last, and may need the prelude.
    std::string text = preprocessor.getPredefines();
    preprocessor.setPredefines(text.insert(std::min(text.find("# 1 \"<built-in>\" 2"), text.size()), view(prelude)));
    // This ABI is the usual one, but marks a virtual member in its adjustment, not in its odd address.
    compiler.getLangOpts().CXXABI = TargetCXXABI::GenericMIPS;
    compiler.getDiagnostics().setSeverity(diag::err_asm_tying_incompatible_types, diag::Severity::Ignored, {});
    override(&target, slotOf(&TargetInfo::isAddressSpaceSupersetOf), isSuperset);
    override(&target, slotOf(&TargetInfo::convertConstraint), Constraints::convert);
    Constraints::original = override(&target, slotOf(&TargetInfo::validateAsmConstraint), Constraints::validate);
    return std::make_unique<Consumer>(compiler, unsignedFields);
  }
};

} // namespace

/// Does nothing in a host other than clang. The names must last.
extern "C" void mi_install_dialect(Slice<const char *> attributes) {
  if (!dlsym(RTLD_DEFAULT, "_ZTVN5clang15BackendConsumerE"))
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
