//! Passes that exercise the bridge. Each does nothing unless its switch is on in `MI_OPTIONS`.

use mi_plugin::Placement;
use mi_plugin::mi_core::ir::{
    Address, AddressBase, Block, Cursor, Function, Inst, InstFlags, Operand, Position, Probability,
};
use mi_plugin::mi_core::pass::{Context, Error, Pass, PassOption};
use mi_plugin::target_avr::op;

macro_rules! probes {
    ($($constant:ident = $name:literal: $run:expr;)*) => {$(
        const $constant: Pass = {
            const SWITCH: PassOption = PassOption::switch($name, false, "");
            let run = |function: &mut Function, context: &mut Context<'_>| {
                if context.is_on(&SWITCH) { $run(function, context) } else { Ok(()) }
            };
            Pass::new($name, "", run).with_options(&[SWITCH])
        };
    )*};
}

probes! {
    IDLE = "idle": |_, _| Ok(());
    RETYPE = "retype": retype;
    SCATTER = "scatter": scatter;
    HOOK = "hook": hook;
    DESCRIBE = "describe": describe;
    PANIC = "panic": |_, _| panic!("on purpose");
    DANGLE = "dangle": dangle;
    FORGE = "forge": forge;
    MISCOMPILE = "miscompile": miscompile;
}

mi_plugin::register![
    Placement::after("finalize-isel", IDLE),
    Placement::after("dead-mi-elimination", IDLE),
    Placement::after("twoaddressinstruction", IDLE),
    Placement::after("stack-slot-coloring", IDLE),
    Placement::after("finalize-isel", RETYPE),
    Placement::after("prologepilog", RETYPE),
    Placement::before("patchable-function", RETYPE),
    Placement::before("branch-relaxation", SCATTER).on("avr"),
    Placement::before("branch-relaxation", HOOK).on("avr"),
    Placement::after("prologepilog", DESCRIBE),
    Placement::after("prologepilog", PANIC),
    Placement::after("prologepilog", DANGLE),
    Placement::after("prologepilog", FORGE),
    Placement::after("prologepilog", MISCOMPILE).on("avr"),
];

/// Replaces every instruction by a new one that is the same.
fn retype(function: &mut Function, context: &mut Context<'_>) -> Result<(), Error> {
    for old in function.all_insts().collect::<Vec<Inst>>() {
        let (operands, info) = (function.operands(old).to_vec(), *function.info(old));
        let new = function.insert_inst(Position::After(old), function.opcode(old), &operands);
        for index in 0..operands.len() {
            function.untie(new, index);
        }
        for (index, &operand) in operands.iter().enumerate() {
            function.set_operand(new, index, operand);
            if let Some(partner) = function.tied_operand(old, index) {
                function.tie(new, index, partner);
            }
        }
        function.share_memory(new, old);
        function.info_mut(old).flags -= InstFlags::BUNDLED;
        function.remove_inst(old);
        *function.info_mut(new) = info;
        context.count("instructions replaced");
    }
    Ok(())
}

/// Moves the code of every ordinary block to a new one, and lays those out in reverse.
fn scatter(function: &mut Function, context: &mut Context<'_>) -> Result<(), Error> {
    let blocks: Vec<Block> = function.blocks().collect();
    for &block in &blocks {
        let next = function.next_block(block).filter(|&next| function.successors(block).any(|to| to == next));
        if let Some(next) = next.filter(|_| function.may_fall_through(block)) {
            Cursor::at(function, Position::End(block)).build(op::RJMPk).operand(next).finish();
        }
    }
    for &old in &blocks[1..] {
        if !function.block(old).flags.is_empty() || function.block(old).address_taken_as.is_some() {
            continue;
        }
        let new = function.insert_block_after(blocks[0]);
        function.block_mut(new).live_ins = function.block(old).live_ins.clone();
        while let Some(inst) = function.first_inst(old) {
            function.move_inst(inst, Position::End(new));
        }
        for to in function.successors(old).collect::<Vec<Block>>() {
            function.add_edge(new, to, Probability::UNKNOWN);
        }
        for from in function.predecessors(old).to_vec() {
            function.redirect_edge(from, old, new);
            for inst in function.insts(from).collect::<Vec<Inst>>() {
                if let Some(index) = function.operands(inst).iter().position(|&to| to == Operand::Block(old))
                {
                    function.set_operand(inst, index, new);
                }
            }
        }
        function.remove_block(old);
        context.count("blocks replaced");
    }
    Ok(())
}

/// Makes `main` call an external symbol and a global that it did not name.
fn hook(function: &mut Function, _: &mut Context<'_>) -> Result<(), Error> {
    if let Some(entry) = function.entry().filter(|_| function.name == "main") {
        let external = AddressBase::External(function.intern("&external_hook", 0));
        let global = AddressBase::Global(function.intern("@global_hook", 0));
        let mut cursor = Cursor::at(function, Position::Start(entry));
        for base in [external, global] {
            cursor.build(op::CALLk).operand(Address::new(base)).finish();
        }
    }
    Ok(())
}

/// Prints what a pass can learn about a function.
fn describe(function: &mut Function, context: &mut Context<'_>) -> Result<(), Error> {
    let names = ["optsize", "minsize", "optnone", "naked", "interrupt", "signal", "avr_signalcc"];
    let present: Vec<&str> = names.into_iter().filter(|name| function.attributes.has(name)).collect();
    let (level, cpu) = (context.settings().opt_level, function.subtarget().cpu());
    let stack = function.frame_info("stackSize").unwrap_or(0);
    eprintln!("{}: -O{level} {cpu} {}, stack {stack}", function.name, present.join(" "));
    Ok(())
}

/// Removes the target of a branch, and leaves the branch.
fn dangle(function: &mut Function, _: &mut Context<'_>) -> Result<(), Error> {
    let targets = function.all_insts().flat_map(|inst| function.operands(inst));
    if let Some(block) = targets.filter_map(|operand| operand.as_block()).last() {
        function.remove_block(block);
    }
    Ok(())
}

/// Gives an instruction a source location that points anywhere.
fn forge(function: &mut Function, _: &mut Context<'_>) -> Result<(), Error> {
    let (forged, first) = (function.intern("a location", 0x1230), function.all_insts().next());
    first.into_iter().for_each(|inst| function.info_mut(inst).location = Some(forged));
    Ok(())
}

/// Turns each exclusive or into an inclusive one.
fn miscompile(function: &mut Function, _: &mut Context<'_>) -> Result<(), Error> {
    let sites: Vec<Inst> =
        function.all_insts().filter(|&inst| function.opcode(inst) == op::EORRdRr).collect();
    sites.into_iter().for_each(|inst| function.set_opcode(inst, op::ORRdRr));
    Ok(())
}
