//! The control-flow graph, laid out by the `layout` crate.

use std::collections::HashMap;
use std::fmt::Write;

use layout::core::base::Orientation;
use layout::core::format::{ClipHandle, RenderBackend};
use layout::core::geometry::Point;
use layout::core::style::{LineStyleKind, StyleAttr};
use layout::std_shapes::shapes::{Arrow, Element, ShapeKind};
use layout::topo::layout::VisualGraph;
use mi_core::analysis::postorder;
use mi_core::ir::{Block, Function};
use serde::Serialize;

/// The layout takes time in the cube of the size, and a larger picture helps nobody.
const MAX_EDGES: usize = 400;
/// Above this, edge crossings are not minimised.
const MAX_EDGES_TO_UNTANGLE: usize = 100;
const NODE: (f64, f64) = (60.0, 24.0);

/// The blocks by number, ordered so that only edges that close a cycle go backwards, and the edges
/// between their positions.
#[derive(PartialEq)]
pub struct Shape {
    numbers: Vec<u32>,
    edges: Vec<(usize, usize)>,
}

#[derive(Serialize)]
struct Curve {
    path: String,
    /// Whether the edge closes a cycle.
    back: bool,
    heads: (bool, bool),
}

/// Where everything goes.
#[derive(Default, Serialize)]
pub struct Drawing {
    /// The centre and the label of each block.
    nodes: Vec<(i32, i32, String)>,
    curves: Vec<Curve>,
}

impl Shape {
    pub fn of(function: &Function) -> Self {
        let mut positions: HashMap<Block, usize> = HashMap::new();
        let mut numbers = Vec::new();
        for block in postorder(function).into_iter().rev().chain(function.blocks()) {
            positions.entry(block).or_insert_with(|| {
                numbers.push(function.block(block).number);
                numbers.len() - 1
            });
        }
        let edges = function.blocks().flat_map(|from| function.successors(from).map(move |to| (from, to)));
        let mut edges: Vec<(usize, usize)> =
            edges.map(|(from, to)| (positions[&from], positions[&to])).collect();
        edges.sort_by_key(|&(from, to)| from.min(to));
        Self { numbers, edges }
    }

    /// The picture, unless the graph is empty or too large.
    pub fn draw(&self) -> Option<Drawing> {
        if self.numbers.is_empty() || self.numbers.len().max(self.edges.len()) > MAX_EDGES {
            return None;
        }
        let mut graph = VisualGraph::new(Orientation::TopToBottom);
        // Its search for cycles takes exponential time. With the edges all pointing down and added from the
        // top, that search ends at once; its self-check has to be switched off.
        graph.dag.set_validate(false);
        let node = |number: &u32| {
            let (label, size) = (ShapeKind::new_box(&format!("bb.{number}")), Point::new(NODE.0, NODE.1));
            let mut element = Element::create(label, StyleAttr::simple(), Orientation::LeftToRight, size);
            element.pos = layout::core::geometry::Position::new(
                Point::zero(),
                size,
                Point::zero(),
                Point::new(16.0, 20.0),
            );
            graph.add_node(element)
        };
        let nodes: Vec<_> = self.numbers.iter().map(node).collect();
        for &(from, to) in self.edges.iter().filter(|(from, to)| from != to) {
            let forward = Arrow::simple("");
            let arrow = if from < to {
                forward
            } else {
                Arrow { line_style: LineStyleKind::Dashed, ..forward.reverse() }
            };
            graph.add_edge(arrow, nodes[from.min(to)], nodes[from.max(to)]);
        }
        let mut drawing = Drawing::default();
        graph.do_it(false, self.edges.len() > MAX_EDGES_TO_UNTANGLE, false, &mut drawing);
        // The crate's own drawing of an edge from a block to itself is hard to read.
        for (from, _) in self.edges.iter().filter(|(from, to)| from == to) {
            let label = format!("bb.{}", self.numbers[*from]);
            let (x, y, _) = drawing.nodes.iter().find(|node| node.2 == label)?;
            let path = format!("M{} {}c-26 14-26-28 0-14", x - NODE.0 as i32 / 2, y + 7);
            drawing.curves.push(Curve { path, back: true, heads: (false, true) });
        }
        Some(drawing)
    }
}

/// The page draws each block around its label, so of the shapes only labels and arrows are kept.
impl RenderBackend for Drawing {
    fn draw_text(&mut self, centre: Point, text: &str, _: &StyleAttr) {
        if !text.is_empty() {
            self.nodes.push((centre.x as i32, centre.y as i32, text.to_owned()));
        }
    }

    fn draw_arrow(
        &mut self,
        points: &[(Point, Point)],
        back: bool,
        heads: (bool, bool),
        _: &StyleAttr,
        _: Option<String>,
        _: &str,
    ) {
        let mut path = String::new();
        for (index, (first, second)) in points.iter().enumerate() {
            let (lead, middle) = [("M", "C"), (" ", " "), ("S", " ")][index.min(2)];
            write!(path, "{lead}{:.0} {:.0}{middle}{:.0} {:.0}", first.x, first.y, second.x, second.y)
                .expect("strings grow");
        }
        self.curves.push(Curve { path, back, heads });
    }

    fn draw_rect(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>, _: Option<ClipHandle>) {}

    fn draw_line(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn draw_circle(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn create_clip(&mut self, _: Point, _: Point, _: usize) -> ClipHandle {
        0
    }
}
