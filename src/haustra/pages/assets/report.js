const video = document.querySelector("video");
const timeline = document.getElementById("timeline");
const LEAD_S = 0.5; // Start just before a finding, to show it coming into view.

function playFrom(timeS) {
  video.currentTime = Math.max(timeS, 0);
  video.play().catch(() => {}); // A pause or another click may interrupt it.
  video.scrollIntoView({ block: "nearest" });
}

for (const finding of document.querySelectorAll("[data-start]")) {
  finding.addEventListener("click", (event) => {
    event.preventDefault();
    event.stopPropagation();
    playFrom(finding.dataset.start - LEAD_S);
  });
}

timeline.addEventListener("click", (event) => {
  const { left, width } = timeline.getBoundingClientRect();
  playFrom(((event.clientX - left) / width) * timeline.viewBox.baseVal.width);
});

video.addEventListener("timeupdate", () => {
  const now = video.currentTime;
  document.getElementById("playhead").setAttribute("d", `M${now} 0v1.8`);
  for (const card of document.querySelectorAll(".card")) {
    card.classList.toggle("playing", now >= card.dataset.start - LEAD_S && now <= card.dataset.end);
  }
});
