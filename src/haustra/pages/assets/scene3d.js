// A 3D view of things in LPS millimetres, seen from the front with the head up. Load three.min.js first.
//
//   const scene = new Scene3D(element);                      // the element needs a height
//   scene.mesh(vertices, triangles, {color, opacity});
//   const scope = scene.tube({color, radius});               scope.set(points, {radii, colors});
//   const markers = scene.points({color, radius, opacity});  markers.set(points, {radii, colors});
//   const name = scene.label({color});                       name.set(point, text);
//   scene.fit();
//
// Points are [[x, y, z], ...] or flat. A point with a null in it is left out. Every part has show(boolean).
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

  points({ radius = 5, most = 256, ...style } = {}) {
    const material = Scene3D.#material({ ...style, color: "white" });
    const balls = new THREE.InstancedMesh(new THREE.SphereGeometry(1, 20, 14), material, most);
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
    const node = document.createElement("span");
    node.style.cssText =
      "position:absolute;margin:-22px 0 0 8px;font-size:13px;white-space:nowrap;pointer-events:none;" +
      "text-shadow:0 0 3px #000,0 0 3px #000";
    node.style.color = color;
    this.element.append(node);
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

  // Look from the front at the given points, or at everything. A double click does it again.
  fit(points) {
    this.fitted = points;
    const box = new THREE.Box3();
    if (points) box.setFromPoints(Scene3D.#vectors(points).map(({ vector }) => vector));
    else box.setFromObject(this.scene);
    if (box.isEmpty()) return;
    const size = box.getSize(new THREE.Vector3());
    const aspect = this.element.clientWidth / this.element.clientHeight || 1;
    const half = 0.56 * Math.max(size.z, size.x / aspect, 50);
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
    for (const { node, vector, visible } of this.labels) {
      const at = vector?.clone().project(this.camera);
      node.hidden = !(this.renderer && visible && at && Math.abs(at.z) < 1);
      if (at) Object.assign(node.style, { left: `${50 + 50 * at.x}%`, top: `${50 - 50 * at.y}%` });
    }
  }

  #add(object) {
    this.scene.add(object);
    const part = { object };
    part.show = (visible) => {
      object.visible = visible;
      return this.redraw(part);
    };
    return part;
  }

  static #material({ color = "white", opacity = 1 }) {
    const solid = opacity >= 1;
    return new THREE.MeshLambertMaterial({
      color, opacity, transparent: !solid, depthWrite: solid, side: THREE.DoubleSide,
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
