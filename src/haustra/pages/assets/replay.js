// Makes a button play a slider's frames at their own `times()`, in seconds. Returns a function that pauses.
function replay(button, slider, times, show) {
  let timer = null;
  function pause() {
    clearTimeout(timer);
    [timer, button.textContent] = [null, "Play"];
  }
  function advance() {
    const [nowS, nextS] = times().slice(slider.valueAsNumber);
    show();
    if (nextS === undefined) return pause();
    timer = setTimeout(() => (slider.stepUp(), advance()), 1000 * (nextS - nowS));
  }
  button.onclick = () => {
    if (timer) return pause();
    if (slider.value === slider.max) slider.value = 0;
    button.textContent = "Pause";
    advance();
  };
  slider.oninput = show;
  return pause;
}
