# Usage: gnuplot -c chart.gnuplot DATA >chart.svg, where DATA is from `report.py chart`.
# The chart has its own background, so that it reads on a dark page too.
set datafile separator tab
stats ARG1 using 2 skip 1 nooutput
set terminal svg size 900, 110 + 22 * STATS_records font "sans-serif,13" background "white" noenhanced
set title "Time per operation: further left is faster"
set xlabel "nanoseconds"
set logscale x
set yrange [STATS_records - 0.4 : -0.6]
set lmargin 38
set ytics scale 0
set grid xtics ytics linetype 1 linecolor "#e4e7eb"
set key below horizontal maxrows 1 samplen 1

# Each contender has a shape as well as a colour. lowmark is drawn last, so that nothing hides it.
array colour[5] = ["#2b7de9", "#e8710a", "#1a9e77", "#b565d9", "#59636e"]
array shape[5] = [7, 5, 13, 9, 2]
plot for [i = 5:1:-1] ARG1 using i + 1 : 0 : ytic(1) title columnheader(i + 1) \
    with points pointtype shape[i] pointsize (i == 1 ? 1 : 0.7) linewidth 2 linecolor rgb colour[i]
