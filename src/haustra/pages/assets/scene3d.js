// A 3D view of things in LPS millimetres, seen from the front with the head up. Load three.min.js first.
//
//   const scene = new Scene3D(element);                      // the element needs a height
//   scene.mesh(vertices, triangles, {color, opacity});
//   const scope = scene.tube({color, radius});               scope.set(points, {radii, colors});
//   const markers = scene.points({color, radius, opacity});  markers.set(points, {radii, colors});
//   const name = scene.label({color});                       name.set(point, text);
//   scene.key({tip: color, ...});                            // what the colours mean
//   scene.fit();
//
// Points are [[x, y, z], ...] or flat. A point with a null in it is left out. Every part has show(boolean).
// Points and tubes with {onTop: true} show through a wall, and points with {diamond: true} are no balls.
// It draws only after a change. Without WebGL it says so, and every call still works.
class Scene3D {
  constructor(element, { antialias = true } = {}) {
    this.element = element;
    this.scene = new THREE.Scene();
    this.labels = [];
    this.camera = new THREE.PerspectiveCamera(30, 1, 5, 20000);
    this.camera.up.set(0, 0, 1);
    const lamp = new THREE.DirectionalLight(0xffffff, 1.8);
    lamp.position.set(0.4, 0.6, 1);
    this.camera.add(lamp, lamp.target);
    this.scene.add(this.camera, new THREE.HemisphereLight(0xffffff, 0x8899aa, 1.2));
    Object.assign(element.style, { position: "relative", overflow: "hidden" });

    const canvas = document.createElement("canvas");
    const context = canvas.getContext("webgl2", { antialias, alpha: true, preserveDrawingBuffer: true });
    if (context) {
      this.renderer = new THREE.WebGLRenderer({ canvas, context });
      this.renderer.setClearAlpha(0);
      canvas.style.cssText = "position:absolute;inset:0;width:100%;height:100%;cursor:grab";
      element.prepend(canvas);
    } else {
      element.prepend("The 3D view needs WebGL, which is off in this browser.");
    }
    this.sides = [["head", 0, 0, 1], ["feet", 0, 0, -1], ["L", 1, 0, 0], ["R", -1, 0, 0], ["front", 0, -1, 0], ["back", 0, 1, 0]].map(
      ([name, ...way]) => [this.#text("color:#93a1b1;transform:translate(-50%,-50%)", name), new THREE.Vector3(...way)],
    );
    this.controls = new THREE.OrbitControls(this.camera, canvas);
    this.controls.addEventListener("change", () => this.redraw());
    canvas.addEventListener("dblclick", () => this.fit(this.fitted));
    new ResizeObserver(() => this.redraw()).observe(element);
  }

  mesh(vertices, triangles, style = {}) {
    const part = this.#add(new THREE.Mesh(new THREE.BufferGeometry(), Scene3D.#material(style)));
    part.set = (points, { colors } = {}) => {
      Scene3D.#reshape(part.object, points.flat?.() ?? points, triangles.flat?.() ?? triangles, colors);
      return this.redraw(part);
    };
    return part.set(vertices);
  }

  // `smooth` is the number of pieces of spline between two points: raise it for few points.
  tube({ radius = 6, sides = 14, smooth = 1, ...style } = {}) {
    const part = this.#add(new THREE.Mesh(new THREE.BufferGeometry(), Scene3D.#material(style)));
    part.set = (points, { radii, colors } = {}) => {
      const given = Scene3D.#vectors(points);
      const vertices = [], triangles = [], tints = [];
      if (given.length > 1) {
        const curve = new THREE.CatmullRomCurve3(given.map(({ vector }) => vector));
        const last = (given.length - 1) * smooth;
        const across = new THREE.Vector3(0.31, 0.87, 0.38), third = new THREE.Vector3();
        for (let ring = 0; ring <= last; ring++) {
          const centre = curve.getPoint(ring / last), along = curve.getTangent(ring / last);
          const { index } = given[Math.round(ring / smooth)];
          across.projectOnPlane(along).normalize();
          third.crossVectors(along, across);
          for (let side = 0; side < sides; side++) {
            const angle = (2 * Math.PI * side) / sides, size = radii?.[index] ?? radius;
            const vertex = centre.clone().addScaledVector(across, size * Math.cos(angle));
            vertices.push(...vertex.addScaledVector(third, size * Math.sin(angle)));
            tints.push(colors?.[index]);
            const here = ring * sides + side, next = ring * sides + ((side + 1) % sides);
            if (ring < last) triangles.push(here, next, here + sides, next, next + sides, here + sides);
          }
        }
      }
      Scene3D.#reshape(part.object, vertices, triangles, colors && tints);
      return this.redraw(part);
    };
    return part;
  }

  points({ radius = 5, most = 256, diamond = false, ...style } = {}) {
    const material = Scene3D.#material({ ...style, color: "white" });
    const balls = new THREE.InstancedMesh(diamond ? new THREE.SphereGeometry(1.3, 4, 2) : new THREE.SphereGeometry(1, 20, 14), material, most);
    balls.frustumCulled = false;
    balls.count = 0;
    const part = this.#add(balls);
    part.set = (points, { radii, colors } = {}) => {
      const given = Scene3D.#vectors(points).slice(0, most);
      given.forEach(({ vector, index }, slot) => {
        const size = radii?.[index] ?? radius;
        balls.setMatrixAt(slot, new THREE.Matrix4().makeScale(size, size, size).setPosition(vector));
        balls.setColorAt(slot, new THREE.Color(colors?.[index] ?? style.color ?? "white"));
      });
      balls.count = given.length;
      balls.boundingBox = null;
      balls.instanceMatrix.needsUpdate = true;
      if (balls.instanceColor) balls.instanceColor.needsUpdate = true;
      return this.redraw(part);
    };
    return part;
  }

  label({ color = "inherit" } = {}) {
    const node = this.#text(`color:${color};padding:0 .2em;border-radius:.2em;background:#0d1117b0`);
    const part = { node, visible: true };
    part.show = (visible) => this.redraw(Object.assign(part, { visible }));
    part.set = (point, text = node.textContent) => {
      part.vector = Scene3D.#vectors(point ?? [])[0]?.vector;
      node.textContent = text;
      return this.redraw(part);
    };
    this.labels.push(part);
    return part;
  }

  // Names may start with their own sign, as in "◆ target".
  key(colors) {
    this.legend ??= this.#text("left:.5em;right:.5em;bottom:.2em;display:flex;flex-wrap:wrap;gap:0 .9em");
    const item = ([textContent, color]) => Object.assign(document.createElement("span"), { textContent, style: `color:${color}` });
    this.legend.replaceChildren(...Object.entries(colors).map(item));
    this.legend.className = "key";
  }

  // Look from the front at the given points, or at everything. A double click does it again.
  fit(points) {
    this.fitted = points;
    const box = new THREE.Box3();
    if (points) box.setFromPoints(Scene3D.#vectors(points).map(({ vector }) => vector));
    else box.setFromObject(this.scene);
    if (box.isEmpty()) return;
    const size = box.getSize(new THREE.Vector3());
    const aspect = this.element.clientWidth / this.element.clientHeight || 1;
    const half = 0.64 * Math.max(size.z, size.x / aspect, 50);
    box.getCenter(this.controls.target);
    this.camera.position.copy(this.controls.target);
    this.camera.position.y -= size.y / 2 + half / Math.tan((this.camera.fov * Math.PI) / 360);
    this.controls.update();
    this.redraw();
  }

  redraw(result) {
    this.pending ??= requestAnimationFrame(() => this.#draw());
    return result;
  }

  #draw() {
    this.pending = null;
    const { clientWidth: width, clientHeight: height } = this.element;
    if (!width || !height) return;
    if (this.size !== `${width} ${height}`) {
      this.size = `${width} ${height}`;
      this.renderer?.setDrawingBufferSize(width, height, devicePixelRatio);
      this.camera.aspect = width / height;
      this.camera.updateProjectionMatrix();
    }
    this.renderer?.render(this.scene, this.camera);
    this.#placeTexts(width, height - (this.legend?.offsetHeight ?? 0), height);
  }

  // The patient's sides go round the edge. A label takes the nearest free place to its point.
  #placeTexts(width, bottom, height) {
    const taken = [], turn = this.camera.quaternion.clone().invert();
    for (const [node, way] of this.sides) {
      const { x, y } = way.clone().applyQuaternion(turn), reach = Math.max(Math.abs(x), Math.abs(y));
      node.hidden = !this.renderer || Math.hypot(x, y) < 0.6;
      const [wide, high] = [node.offsetWidth + 8, node.offsetHeight];
      const [left, top] = [(width + (x / reach) * (width - wide)) / 2, (bottom - (y / reach) * (bottom - high)) / 2];
      Object.assign(node.style, { left: `${left}px`, top: `${top}px` });
      if (!node.hidden) taken.push([left - wide / 2, top - high / 2, wide, high]);
    }
    for (const { node, vector, visible } of this.labels) {
      const at = vector?.clone().project(this.camera);
      node.hidden = !(this.renderer && visible && at && Math.max(Math.abs(at.x), Math.abs(at.y), Math.abs(at.z)) < 1);
      if (node.hidden) continue;
      const [x, y, wide, high] = [(width * (1 + at.x)) / 2, (height * (1 - at.y)) / 2, node.offsetWidth, node.offsetHeight];
      const places = [-1, 0, -2, 1, -3, 2, -4, 3].flatMap((row) => [x + 9, x - 9 - wide].map((left) => [left, y + row * high]));
      const isFree = ([left, top]) =>
        left >= 0 && left + wide <= width && top >= 0 && top + high <= bottom &&
        taken.every(([x, y, w, h]) => left >= x + w || x >= left + wide || top >= y + h || y >= top + high);
      const [left, top] = places.find(isFree) ?? places[0];
      taken.push([left, top, wide, high]);
      Object.assign(node.style, { left: `${left}px`, top: `${top}px` });
    }
  }

  #text(style, textContent = "") {
    const node = Object.assign(document.createElement("span"), { textContent });
    node.style.cssText = `position:absolute;font-size:max(13px,.8rem);line-height:1.2;white-space:nowrap;pointer-events:none;${style}`;
    return this.element.appendChild(node);
  }

  #add(object) {
    this.scene.add(object);
    if (!object.material.depthTest) object.renderOrder = this.scene.children.length;
    const part = { object };
    part.show = (visible) => {
      object.visible = visible;
      return this.redraw(part);
    };
    return part;
  }

  static #material({ color = "white", opacity = 1, onTop = false }) {
    const solid = opacity >= 1 && !onTop;
    return new THREE.MeshLambertMaterial({
      color, opacity, transparent: !solid, depthWrite: solid, depthTest: !onTop, side: onTop ? THREE.FrontSide : THREE.DoubleSide,
    });
  }

  static #vectors(points) {
    const flat = points.flat?.() ?? points, vectors = [];
    for (let index = 0; 3 * index < flat.length; index++) {
      const xyz = [...flat.slice(3 * index, 3 * index + 3)];
      if (xyz.every(Number.isFinite)) vectors.push({ vector: new THREE.Vector3(...xyz), index });
    }
    return vectors;
  }

  // Colours, one a vertex, multiply the part's own colour: leave that white.
  static #reshape(mesh, vertices, triangles, colors) {
    mesh.geometry.dispose();
    mesh.geometry = new THREE.BufferGeometry();
    mesh.geometry.setAttribute("position", new THREE.BufferAttribute(new Float32Array(vertices), 3));
    mesh.geometry.setIndex(new THREE.BufferAttribute(new Uint32Array(triangles), 1));
    mesh.geometry.computeVertexNormals();
    if (colors) {
      const rgb = new Float32Array(colors.flatMap((color) => new THREE.Color(color).toArray()));
      mesh.geometry.setAttribute("color", new THREE.BufferAttribute(rgb, 3));
    }
    if (mesh.material.vertexColors !== Boolean(colors)) {
      Object.assign(mesh.material, { vertexColors: Boolean(colors), needsUpdate: true });
    }
  }
}
