// Panning and zooming by mouse, touch and keyboard.

const VIEW = { minScale: 0.03, maxScale: 3, maxFitScale: 1.15, minReadableScale: 0.75, zoomStep: 1.25, panStep: 60, dragThreshold: 5, controlsHeight: 36 };

class Viewport {
  offset = [0, 0];
  scale = 1;
  contentSize = [1, 1];
  pointers = new Map();
  isDragging = false;

  /** `element` clips its content, which reads the transform from the CSS property --transform. */
  constructor(element) {
    this.element = element;
    element.addEventListener("pointerdown", (event) => {
      if (!this.pointers.size) this.isDragging = false;
      if (event.button === 0) this.pointers.set(event.pointerId, this.locateEvent(event));
    });
    addEventListener("pointermove", (event) => this.movePointer(event));
    for (const type of ["pointerup", "pointercancel"]) addEventListener(type, (event) => this.pointers.delete(event.pointerId));
    // The click that ends a drag must not choose a state. A click from the keyboard has a `detail` of 0.
    element.addEventListener("click", (event) => this.isDragging && event.detail && event.stopPropagation(), true);
    element.addEventListener("wheel", (event) => {
      // The wheel scrolls the page until the picture has the focus.
      if (!event.ctrlKey && !event.metaKey && !element.contains(document.activeElement)) return;
      event.preventDefault();
      this.zoomBy(VIEW.zoomStep ** Math.min(Math.max(-event.deltaY / (event.deltaMode ? 3 : 60), -1), 1), this.locateEvent(event));
    }, { passive: false });
    element.addEventListener("keydown", (event) => this.handleKey(event));
    element.addEventListener("focusin", ({ target }) => target !== element && !this.pointers.size && target.matches(":focus-visible") && this.revealElement(target));
  }

  /** The width and height that the view controls leave free. */
  get size() {
    return [this.element.clientWidth, this.element.clientHeight - VIEW.controlsHeight];
  }

  locateEvent({ clientX, clientY }) {
    const { left, top } = this.element.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  setTransform(offset, scale) {
    Object.assign(this, { offset, scale });
    this.element.firstElementChild.style.setProperty("--transform", `translate(${offset[0]}px, ${offset[1]}px) scale(${scale})`);
  }

  panBy(distances) {
    this.setTransform(this.offset.map((value, axis) => value + distances[axis]), this.scale);
  }

  /** Multiply the scale by `factor`, keeping the point at `anchor` fixed. */
  zoomBy(factor, anchor = this.size.map((length) => length / 2)) {
    const scale = Math.min(Math.max(this.scale * factor, VIEW.minScale), VIEW.maxScale);
    this.setTransform(this.offset.map((value, axis) => anchor[axis] + ((value - anchor[axis]) * scale) / this.scale), scale);
  }

  /** Display all the content or, if that needs less than `minScale`, as much as possible around `point`. */
  fitContent(minScale = 0, point = [0, 0]) {
    const { size, contentSize } = this;
    const scale = Math.max(Math.min(size[0] / contentSize[0], size[1] / contentSize[1], VIEW.maxFitScale), minScale);
    this.setTransform(size.map((length, axis) => {
      const slack = length - scale * contentSize[axis];
      return slack >= 0 ? slack / 2 : Math.min(Math.max(length / 2 - scale * point[axis], slack), 0);
    }), scale);
  }

  /** Pan by the least distance that brings `target` into view. */
  revealElement(target) {
    const inner = target.getBoundingClientRect(), outer = this.element.getBoundingClientRect();
    this.panBy([["left", "right"], ["top", "bottom"]].map(([start, end]) => Math.max(outer[start] - inner[start], 0) || Math.min(outer[end] - inner[end], 0)));
  }

  /** Pan with one pointer, or pinch with two. */
  movePointer(event) {
    const previous = this.pointers.get(event.pointerId);
    if (!previous) return;
    const current = this.locateEvent(event);
    const measureDistance = (first, second) => Math.hypot(first[0] - second[0], first[1] - second[1]);
    if (!(this.isDragging ||= measureDistance(previous, current) > VIEW.dragThreshold)) return;
    const [, other] = [...this.pointers].find(([pointerId]) => pointerId !== event.pointerId) ?? [];
    this.panBy(current.map((value, axis) => (value - previous[axis]) / (other ? 2 : 1)));
    if (other) this.zoomBy(measureDistance(current, other) / (measureDistance(previous, other) || 1), current.map((value, axis) => (value + other[axis]) / 2));
    this.pointers.set(event.pointerId, current);
  }

  handleKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const direction = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
    const exponent = { "+": 1, "=": 1, "-": -1 }[event.key];
    if (direction) this.panBy(direction.map((sign) => sign * VIEW.panStep));
    else if (exponent) this.zoomBy(VIEW.zoomStep ** exponent);
    else if (event.key === "0") this.fitContent();
    else return;
    event.preventDefault();
  }
}
