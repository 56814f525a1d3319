// Where a batch's dispatches and edges go: a column for each depth, left to right.

/**
 * @typedef {{x: number, y: number, width: number, height: number}} Box
 * @typedef {{from: string, to: string, path: string}} Edge
 * @typedef {{x: number, width: number, count: number}} Block
 * @typedef {{boxes: Map<string, Box>, blocks?: Block[]}} Placed
 * @typedef {Required<Placed> & {edges: Edge[], width: number, height: number, isDense: boolean}} Layout
 */

const CARD = { height: 54, gap: 10, narrowest: 148, widest: 250, between: 44 };
const DOTS = { pitches: [17, 13, 10, 8], tallest: 420, between: 64, top: 26 };

/** Beyond so many dispatches, or so many in one column, cards give way to dots. */
const MOST_CARDS = 48;
const TALLEST_COLUMN = 14;

/**
 * The rows by depth. Each comes in the first column after all of its dependencies.
 * @type {(rows: Row[]) => Row[][]}
 */
function columnsOf(rows) {
  const waitingOn = new Map(rows.map((row) => [row, new Set(row.after).size]));
  /** @type {Map<string, Row[]>} */
  const dependants = new Map(rows.map((row) => [row.name, []]));
  for (const row of rows) for (const name of new Set(row.after)) dependants.get(name)?.push(row);
  const isFreed = (/** @type {Row} */ row) => !waitingOn.set(row, (waitingOn.get(row) ?? 0) - 1).get(row);
  const columns = [];
  for (let column = rows.filter((row) => !row.after.length); column.length;) {
    columns.push(column);
    column = column.flatMap((row) => dependants.get(row.name)?.filter(isFreed) ?? []);
  }
  return columns;
}

/** @type {(rows: Row[], width: number) => Layout} */
export function layOut(rows, width) {
  const columns = columnsOf(rows);
  const isDense =
    rows.length > MOST_CARDS || (columns.length > 1 && columns.some(({ length }) => length > TALLEST_COLUMN));
  const { boxes, blocks = [] } = isDense
    ? dots(columns, width)
    : columns.length > 1
      ? layers(columns, width)
      : tiles(rows, width);
  const edges = rows.flatMap((row) =>
    row.after.map((from) => ({ from, to: row.name, path: route(from, row.name, boxes) })),
  );
  const extent = { width: 0, height: 0 };
  for (const box of boxes.values()) {
    extent.width = Math.max(extent.width, box.x + box.width);
    extent.height = Math.max(extent.height, box.y + box.height);
  }
  // Tiles start at the left, as text does.
  return { boxes, edges, blocks, isDense, ...extent, ...(!edges.length && !isDense && { width }) };
}

/**
 * Cards with no edges between them, in lines.
 * @type {(rows: Row[], width: number) => Placed}
 */
function tiles(rows, room) {
  const across = Math.max(1, Math.floor((room + CARD.gap) / (200 + CARD.gap)));
  const pitch = (room + CARD.gap) / across;
  const box = (/** @type {number} */ index) => ({
    x: (index % across) * pitch,
    y: Math.floor(index / across) * (CARD.height + CARD.gap),
    width: Math.floor(pitch - CARD.gap),
    height: CARD.height,
  });
  return { boxes: new Map(rows.map((row, index) => [row.name, box(index)])) };
}

/**
 * The key of the gap through which edges from `name` cross a column. No thread's name has a line break.
 * @type {(name: string, index: number) => string}
 */
const passage = (name, index) => `${name}\n${index}`;

/**
 * Cards in columns, each near its dependencies, with a gap left wherever an edge has to cross.
 * @type {(columns: Row[][], width: number) => Placed}
 */
function layers(columns, room) {
  const share = (room + CARD.between) / columns.length - CARD.between;
  const width = Math.floor(Math.min(CARD.widest, Math.max(CARD.narrowest, share)));
  const pitch =
    width + Math.min(2 * CARD.between, Math.max(CARD.between, (room - width * columns.length) / (columns.length - 1)));
  const depth = new Map(columns.flatMap((column, index) => column.map((row) => [row.name, index])));
  /** @type {Map<string, Box>} */
  const boxes = new Map();
  columns.forEach((column, index) => {
    /** Where an edge from `name` leaves the column before. */
    const heightOf = (/** @type {string} */ name) => {
      const box = boxes.get(passage(name, index - 1 - (depth.get(name) ?? 0))) ?? boxes.get(name);
      return box ? box.y + box.height / 2 : 0;
    };
    const later = new Set(columns.slice(index + 1).flatMap((rows) => rows.flatMap((row) => row.after)));
    const crossing = [...later].filter((name) => (depth.get(name) ?? index) < index);
    const items = [
      ...column.map(({ name, after }) => ({ key: name, height: CARD.height, wish: mean(after.map(heightOf)) })),
      ...crossing.map((name) => ({
        key: passage(name, index - (depth.get(name) ?? 0)),
        height: 4,
        wish: heightOf(name),
      })),
    ].sort((a, b) => a.wish - b.wish);
    // Push apart those that overlap, then move all back by as much as that moved them on average.
    let end = -Infinity;
    const tops = items.map(({ wish, height }) => (end = Math.max(end + CARD.gap, wish - height / 2) + height) - height);
    const drift = mean(items.map(({ wish, height }, at) => tops[at] + height / 2 - wish));
    items.forEach(({ key, height }, at) => boxes.set(key, { x: index * pitch, y: tops[at] - drift, width, height }));
  });
  const top = Math.min(...[...boxes.values()].map((box) => box.y));
  for (const box of boxes.values()) box.y = Math.round(box.y - top);
  return { boxes };
}

/** @type {(numbers: number[]) => number} */
const mean = (numbers) => numbers.reduce((sum, number) => sum + number, 0) / (numbers.length || 1);

/**
 * A block of dots for each column, as low as the room allows. The dots shrink before the blocks grow too tall.
 * @type {(columns: Row[][], width: number) => Placed}
 */
function dots(columns, room) {
  const isSpaced = columns.length <= 8;
  const between = isSpaced ? Math.min(DOTS.between, room / 14) : DOTS.pitches[0];
  /** @type {(pitch: number, lines: number) => boolean} */
  const fits = (pitch, lines) =>
    columns.reduce((sum, { length }) => sum + Math.ceil(length / lines) * pitch + between, -between) <= room;
  const pitch =
    DOTS.pitches.find((pitch) => fits(pitch, Math.floor(DOTS.tallest / pitch))) ?? Math.min(...DOTS.pitches);
  const most = Math.min(DOTS.tallest / pitch, Math.max(...columns.map(({ length }) => length)));
  let lines = 1;
  while (!fits(pitch, lines) && lines < most) lines++;
  const [boxes, blocks, size] = [new Map(), /** @type {Block[]} */ ([]), Math.round(0.77 * pitch)];
  let x = 0;
  for (const column of columns) {
    const across = Math.ceil(column.length / lines);
    const top = DOTS.top + ((lines - Math.ceil(column.length / across)) * pitch) / 2;
    column.forEach(({ name }, index) => {
      const place = { x: x + (index % across) * pitch, y: top + Math.floor(index / across) * pitch };
      boxes.set(name, { ...place, width: size, height: size });
    });
    if (isSpaced) blocks.push({ x, width: (across - 1) * pitch + size, count: column.length });
    x += across * pitch + between;
  }
  return { boxes, blocks };
}

/**
 * An SVG path from one box to another, through the gaps that were left for it.
 * @type {(from: string, to: string, boxes: Map<string, Box>) => string}
 */
function route(from, to, boxes) {
  const [start, goal] = [boxes.get(from), boxes.get(to)];
  if (!start || !goal) return "";
  let [x, y] = [start.x + start.width, start.y + start.height / 2];
  let path = `M${x} ${y}`;
  for (let step = 1; ; step++) {
    const gap = boxes.get(passage(from, step));
    /** @type {Box} */
    const next = gap && gap.x < goal.x ? gap : goal;
    const [middle, level] = [(x + next.x) / 2, next.y + next.height / 2];
    path += `C${middle} ${y} ${middle} ${level} ${next.x} ${level}`;
    if (next === goal) return path;
    [x, y] = [next.x + next.width, level];
    path += `H${x}`;
  }
}
