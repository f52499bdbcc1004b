//! The ratios as bars, in SVG. They start at 1, on a logarithmic scale.

const ROW: usize = 24;
const COLOURS: [&str; 2] = ["#0969da", "#bc4c00"];

/// Each kernel has its ratios under fast and under exact arithmetic.
pub fn draw(kernels: &[(&str, [f64; 2])]) -> String {
    let (place, bottom) =
        (|ratio: f64| 300.0 + 80.0 * ratio.clamp(0.25, 16.0).log2(), 30 + ROW * kernels.len());
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='650' height='{}' font-family='sans-serif' font-size='13'>
<rect width='100%' height='100%' fill='white'/>
<text x='140' y='18'>time over GLSL's: <tspan fill='{}'>fast</tspan> and <tspan fill='{}'>exact</tspan></text>\n",
        bottom + 24, COLOURS[0], COLOURS[1]
    );
    for ratio in [0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0] {
        let (x, y) = (place(ratio), bottom + 16);
        svg += &format!(
            "<path d='M{x} 26V{bottom}' stroke='#ccc'/><text x='{x}' y='{y}' text-anchor='middle'>{ratio}</text>\n"
        );
    }
    for (top, (name, ratios)) in (30..).step_by(ROW).zip(kernels) {
        svg += &format!("<text x='130' y='{}' text-anchor='end'>{name}</text>", top + 14);
        for ((&ratio, colour), y) in ratios.iter().zip(COLOURS).zip([top + 5, top + 14]) {
            svg += &format!(
                "<path d='M{} {y}H{:.0}' stroke='{colour}' stroke-width='8'/>",
                place(1.0),
                place(ratio)
            );
        }
        svg += "\n";
    }
    svg + "</svg>\n"
}
