package diagnose

import "github.com/gpuwhy/gpuwhy/internal/gpu"

// videoLoad is the busy % of the busier video engine, whose work is no kernel and does not count as busy.
func videoLoad(s *gpu.Sample) float64 {
	return greatest(s.Value(gpu.EncoderBusy), s.Value(gpu.DecoderBusy))
}

var videoWork = rule{
	name: "video_work", from: strayKernels, use: Working, verdict: LightLoad, explain: explainVideo,
	take: func(e *evidence) float64 { return takeIf(videoLoad(e.all) >= steadyJob) },
}

var waitsForVideo = rule{
	name: "waits_for_video", from: gaps, use: Waiting, verdict: DataStarved, explain: explainVideo,
	take: func(e *evidence) float64 { return takeIf(videoLoad(e.all) >= atLimit) },
}

func explainVideo(e *evidence) *claim {
	engine, load := "encoder", videoLoad(e.all)
	if load != e.all.Value(gpu.EncoderBusy) {
		engine = "decoder"
	}
	if notOver(load, atLimit) {
		return claimOf(0.7, "The work is video: the %s is %.0f%% busy, and kernels run %.0f%% of the time.", engine, load, e.busy())
	}
	advice := Advice{1, "Ease the video " + engine, "It is full, so more streams on this GPU would only slow each other.", []string{
		"Lower the resolution or the frame rate, or spread the streams over more GPUs",
	}}
	if engine == "encoder" {
		advice.Actions = append(advice.Actions, "Use a faster preset (in FFmpeg, -preset p1 to p4), with one pass and no look-ahead")
	}
	return claimOf(likely, "The video %s is the limit: it is %.0f%% busy, while kernels run %.0f%% of the time.", engine, load, e.busy()).advising(advice)
}
