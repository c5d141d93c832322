heights <- read.csv("../field-trial/heights.csv")
print(aggregate(height_cm ~ treatment + week, heights, mean))
